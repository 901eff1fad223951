// Long lists stay smooth, since only the parts near the screen are drawn.
import type { ComponentChildren } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";

const NEAR = "1000px";

type Props = {
  estimatedHeight: number;
  /** Whether it is drawn wherever it is. */
  isPinned?: boolean;
  children: () => ComponentChildren;
};

/** Its children while it is near the screen, and otherwise an empty box of their height. */
export function Lazy({ estimatedHeight, isPinned, children }: Props) {
  const box = useRef<HTMLDivElement>(null);
  const [isNear, setIsNear] = useState(false);
  // Its children load again when it comes back, and would meanwhile be shorter.
  const [lastHeight, setLastHeight] = useState<number>();
  useEffect(() => {
    const element = box.current as HTMLElement;
    const look = (entries: IntersectionObserverEntry[]) => {
      const isNear = !!entries.at(-1)?.isIntersecting || element.contains(document.activeElement);
      if (!isNear && element.firstChild) setLastHeight(element.offsetHeight);
      setIsNear(isNear);
    };
    const observer = new IntersectionObserver(look, {
      root: element.closest(".drawer-body"),
      rootMargin: NEAR,
    });
    observer.observe(element);
    // A click may fold something away.
    element.addEventListener("click", () => setLastHeight(undefined));
    return () => observer.disconnect();
  }, []);
  const minHeight = lastHeight ?? (isNear || isPinned ? 0 : estimatedHeight);
  return (
    <div ref={box} style={{ minHeight: `${minHeight}px` }}>
      {(isNear || isPinned) && children()}
    </div>
  );
}

type ListProps<T> = {
  items: T[];
  itemHeight: number;
  /** How many are drawn together. */
  batch: number;
  /** The index of one that is drawn wherever it is. */
  pinned?: number;
  children: (batch: T[]) => ComponentChildren;
};

export function LazyList<T>({ items, itemHeight, batch, pinned = -1, children }: ListProps<T>) {
  const starts = Array.from({ length: Math.ceil(items.length / batch) }, (_, index) => index * batch);
  return (
    <>
      {starts.map((start) => (
        <Lazy
          key={start}
          isPinned={start <= pinned && pinned < start + batch}
          estimatedHeight={Math.min(batch, items.length - start) * itemHeight}
        >
          {() => children(items.slice(start, start + batch))}
        </Lazy>
      ))}
    </>
  );
}
