import type { ReadonlySignal } from "@preact/signals";
import { useState } from "preact/hooks";
import { changes } from "./node";
import { type Loaded, useLoad } from "./use-load";

/** `next` is where the next page begins, if there is one. */
type Page<C> = { next?: C | null | false };

export type Pages<P> = Loaded<[P, ...P[]]> & {
  /** Loads one more. Absent at the end of the list. */
  more?: () => void;
};

/** As `useLoad`, for a list that grows by a page each time that a person asks for more. */
export function usePages<C, P extends Page<C>>(
  about: unknown,
  load: (cursor: C | undefined, signal: AbortSignal) => Promise<P>,
  counter: ReadonlySignal<number> = changes,
): Pages<P> {
  const question = JSON.stringify(about);
  const [asked, setAsked] = useState({ question, count: 1 });
  const count = asked.question === question ? asked.count : 1;

  async function loadAll(signal: AbortSignal) {
    const pages: [P, ...P[]] = [await load(undefined, signal)];
    for (let next = pages[0].next; next && pages.length < count; next = pages.at(-1)?.next) {
      pages.push(await load(next, signal));
    }
    return pages;
  }

  const loaded = useLoad(about, loadAll, counter, count);
  const shown = loaded.data?.length ?? 0;
  const more = () => setAsked({ question, count: shown + 1 });
  return { ...loaded, more: loaded.data?.at(-1)?.next ? more : undefined };
}

/** Where the page after these items begins, in a list that is paged by offsets. */
export const nextOffset = (offset: number, items: unknown[], total: number) =>
  items.length > 0 && offset + items.length < total && offset + items.length;
