import type { ReadonlySignal } from "@preact/signals";
import { useEffect, useRef, useState } from "preact/hooks";
import { isPassing, messageOf } from "../api/client";
import { changes, erasures } from "./node";
import { moved, pause } from "./waiting";

const RETRY_MS = 1500;
const MAX_REST_MS = 30_000;

/** Neither, while it loads. */
export type Loaded<T> = { data?: T; error?: string };

/**
 * What `load` gives for the question `about`, asked again whenever `counter` moves. One request is
 * open at a time, with a rest after it, so a slow query takes at most a quarter of the node's time.
 * After an erasure, or when `again` differs, it is asked at once, and the last answer stays meanwhile.
 */
export function useLoad<T>(
  about: unknown,
  load: (signal: AbortSignal) => Promise<T>,
  counter: ReadonlySignal<number> = changes,
  again?: unknown,
): Loaded<T> {
  const question = JSON.stringify(about);
  const [answer, setAnswer] = useState<Loaded<T> & { question?: string }>({});
  const latest = useRef(load);
  latest.current = load;

  useEffect(() => {
    const stop = new AbortController();
    (async () => {
      let data: T | undefined;
      while (!stop.signal.aborted) {
        const [seen, began] = [counter.peek(), performance.now()];
        try {
          data = await latest.current(stop.signal);
          if (!stop.signal.aborted) setAnswer({ question, data });
        } catch (error) {
          if (stop.signal.aborted) return;
          if (!data || !isPassing(error)) setAnswer({ question, error: messageOf(error) });
          if (isPassing(error)) {
            await pause(RETRY_MS);
            continue;
          }
        }
        await Promise.all([
          moved(counter, seen),
          pause(Math.min(3 * (performance.now() - began), MAX_REST_MS)),
        ]);
      }
    })();
    return () => stop.abort();
  }, [question, counter, again, erasures.value]);

  return answer.question === question ? answer : {};
}
