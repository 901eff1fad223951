import { useEffect, useRef, useState } from "preact/hooks";

/** How far from the page's end still counts as at it. */
const SLACK_PX = 120;

const isNearEnd = () => scrollY + innerHeight >= document.documentElement.scrollHeight - SLACK_PX;
const toEnd = () => scrollTo(0, document.documentElement.scrollHeight);

/** Keeps the end of `box` in sight as it grows, for a reader who was there when `latest` changed. */
export function useFollowing(latest: string) {
  const box = useRef<HTMLDivElement>(null);
  const [isAtEnd, setIsAtEnd] = useState(true);
  const state = useRef({ latest, isFollowing: false, lastY: scrollY }).current;
  if (state.latest !== latest) {
    state.latest = latest;
    state.isFollowing ||= isAtEnd;
  }
  useEffect(() => {
    const element = box.current as HTMLElement;
    const leave = () => {
      state.isFollowing = false;
    };
    const onScroll = () => {
      if (scrollY < state.lastY && !isNearEnd()) leave();
      state.lastY = scrollY;
      setIsAtEnd(isNearEnd());
    };
    const growth = new ResizeObserver(() => {
      if (state.isFollowing) toEnd();
      setIsAtEnd(isNearEnd());
    });
    growth.observe(element);
    element.addEventListener("pointerdown", leave);
    addEventListener("scroll", onScroll, { passive: true });
    return () => {
      growth.disconnect();
      removeEventListener("scroll", onScroll);
    };
  }, []);
  const follow = () => {
    state.isFollowing = true;
    toEnd();
  };
  return { box, isAtEnd, follow };
}
