// How the node stands, and when what is on the page may be out of date.
import { computed, signal } from "@preact/signals";
import { api } from "../api/client";
import type { Status } from "../api/types";
import { pause } from "./waiting";

const POLL_MS = 1000;
const HIDDEN_POLL_MS = 5000;
const PATIENCE_MS = 10_000;
const TICK_MS = 5000;

export const status = signal<Status>();
export const reachable = signal(true);
/** Counts the times that the ledger was seen to grow, the node came back, or this user acted. */
export const changes = signal(0);
/** Counts this user's own actions. */
export const actions = signal(0);

/** Counts time, for what changes with no entry, such as the rows of the last hour. */
export const ticks = signal(0);
setInterval(() => ticks.value++, TICK_MS);
export const changesAndTicks = computed(() => changes.value + ticks.value);
/** For what is loaded once. */
export const never = signal(0);
/** Counts the times that an erasure was seen. All content on the page is then read again. */
export const erasures = signal(0);
/** A follower takes no writes. */
export const follows = computed(() => status.value?.role === "follower");

export const visible = signal(!document.hidden);
document.addEventListener("visibilitychange", () => {
  visible.value = !document.hidden;
});

export function acted() {
  actions.value++;
  changes.value++;
}

export async function watchNode(stop: AbortSignal) {
  while (!stop.aborted) {
    try {
      const signal = AbortSignal.any([stop, AbortSignal.timeout(PATIENCE_MS)]);
      const before = status.peek();
      const now = await api.get("/status", { signal });
      if (before && before.erased_through !== now.erased_through) erasures.value++;
      if (!reachable.peek() || (before && before.size !== now.size)) changes.value++;
      status.value = now;
      reachable.value = true;
    } catch {
      reachable.value = stop.aborted;
    }
    await pause(visible.peek() ? POLL_MS : HIDDEN_POLL_MS);
  }
}
