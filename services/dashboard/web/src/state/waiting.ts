import type { ReadonlySignal } from "@preact/signals";

export const pause = (ms: number) => new Promise((resolve) => setTimeout(resolve, ms));

/** Returns once `counter` is no longer `seen`. */
export async function moved(counter: ReadonlySignal<number>, seen: number) {
  let unsubscribe = () => {};
  await new Promise<void>((resolve) => {
    unsubscribe = counter.subscribe((count) => count !== seen && resolve());
  });
  unsubscribe();
}
