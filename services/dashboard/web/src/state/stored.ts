import { type Signal, signal } from "@preact/signals";

const itemOf = (name: string) => `deedlog.${name}`;

export const readStored = (name: string) => localStorage.getItem(itemOf(name)) ?? "";

/** A text that outlives the page, and that this origin's tabs share. Empty where it is not set. */
export function stored(name: string): Signal<string> {
  const item = itemOf(name);
  const text = signal(readStored(name));
  text.subscribe((value) => (value ? localStorage.setItem(item, value) : localStorage.removeItem(item)));
  addEventListener("storage", () => {
    text.value = readStored(name);
  });
  return text;
}
