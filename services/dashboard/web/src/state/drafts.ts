// What a person has typed and not yet saved. It outlives its form, and is never written to disk,
// where no erasure would reach it.
import { signal } from "@preact/signals";
import { key, refusal } from "./key";

export type Draft = {
  title?: string;
  text?: string;
  reason?: string;
  /** The revision that the person had before them. */
  revision?: number;
};

const drafts = signal<Record<string, Draft | undefined>>({});

// One who was signed out unasked finds them again.
key.subscribe((secret) => {
  if (!secret && !refusal.peek()) drafts.value = {};
});

addEventListener("beforeunload", (event) => {
  if (Object.values(drafts.peek()).some((draft) => draft?.text)) event.preventDefault();
});

/** The draft for the thing with this id. `change` begins one where there is none. */
export function draftOf(id: string) {
  const set = (draft?: Draft) => {
    drafts.value = { ...drafts.peek(), [id]: draft };
  };
  return {
    draft: drafts.value[id],
    change: (fields: Draft) => set({ ...drafts.peek()[id], ...fields }),
    discard: () => set(undefined),
  };
}
