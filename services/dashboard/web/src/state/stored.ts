import { type Signal, signal } from "@preact/signals";

/** A text that outlives the page, and that this origin's tabs share. Empty where it is not set. */
export function stored(name: string): Signal<string> {
  const item = `deedlog.${name}`;
  const text = signal(localStorage.getItem(item) ?? "");
  text.subscribe((value) => (value ? localStorage.setItem(item, value) : localStorage.removeItem(item)));
  addEventListener("storage", () => {
    text.value = localStorage.getItem(item) ?? "";
  });
  return text;
}
