import type { RefObject } from "preact";
import { useLayoutEffect } from "preact/hooks";

/** How long a box that has moved takes no clicks. */
const SETTLING_MS = 600;

/** Keeps a click from landing on what was not aimed at: the box never shrinks, and is deaf just after it moves. */
export function useSteady(box: RefObject<HTMLElement | null>) {
  useLayoutEffect(() => {
    const element = box.current as HTMLElement;
    let last = { top: element.offsetTop, width: element.offsetWidth };
    let settling: number | undefined;
    const observer = new ResizeObserver(() => {
      const now = { top: element.offsetTop, width: element.offsetWidth };
      // Its height at another width says nothing of this one.
      const isResized = now.width !== last.width;
      element.style.minHeight = isResized ? "" : `${element.getBoundingClientRect().height}px`;
      if (now.top !== last.top) {
        element.style.pointerEvents = "none";
        clearTimeout(settling);
        settling = setTimeout(() => element.style.removeProperty("pointer-events"), SETTLING_MS);
      }
      last = now;
    });
    observer.observe(element);
    observer.observe(element.closest("main") as HTMLElement);
    return () => observer.disconnect();
  }, []);
}
