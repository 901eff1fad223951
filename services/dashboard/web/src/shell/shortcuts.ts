import { useEffect } from "preact/hooks";
import { go, link } from "../state/route";
import type { View } from "./views";

/** Digits go to the views, / to the box that searches everything, and j and k from item to item. */
export function useShortcuts(views: View[]) {
  useEffect(() => {
    function onKey(event: KeyboardEvent) {
      const isTyping = event.target instanceof Element && event.target.matches("input, textarea, select");
      if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
      if (document.querySelector("dialog[open]")) return;
      const view = views[Number(event.key) - 1];
      if (view) go(link(view.name));
      else if (event.key === "/") document.querySelector<HTMLElement>(".side input[type=search]")?.focus();
      else if (event.key === "j") step(1);
      else if (event.key === "k") step(-1);
      else return;
      event.preventDefault();
    }
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, [views]);
}

function step(by: number) {
  const items = [...document.querySelectorAll<HTMLElement>("[data-item]")];
  const at = items.findIndex((item) => item.contains(document.activeElement));
  items[Math.max(at + by, 0)]?.focus();
}
