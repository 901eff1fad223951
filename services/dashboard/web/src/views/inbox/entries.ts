// The inbox's cards. None moves while the view is open, so a click always lands on the card that was aimed at.
import { useRef } from "preact/hooks";
import { api } from "../../api/client";
import type { Approval, Memory, ToolChange } from "../../api/types";
import { changesAndTicks } from "../../state/node";
import { nextOffset, usePages } from "../../state/use-pages";
import type { Kind } from "./counts";

const PAGE = 50;

/** What changes in what a person would approve changes the key, and so makes another card. */
export type Entry = { key: string; id: string } & (
  | { kind: "Calls"; call: Approval }
  | { kind: "Tools"; change: ToolChange }
  | { kind: "Memories"; memory: Memory }
);

/** A card's place. Once that has left it keeps only its id, since its text may be erased. */
export type Place = { key: string; id: string; kind: Kind; entry?: Entry };

type Page = { entries: Entry[]; next?: number | null | false };

async function calls(cursor: number | undefined, signal: AbortSignal): Promise<Page> {
  const page = await api.get("/approvals", { query: { all: true, limit: PAGE, cursor }, signal });
  const entryOf = (call: Approval): Entry => ({ kind: "Calls", key: call.id, id: call.id, call });
  return { entries: page.approvals.map(entryOf), next: page.next_cursor };
}

async function tools(offset: number | undefined, signal: AbortSignal): Promise<Page> {
  const { changes, total } = await api.get("/tools/diff", { query: { offset }, signal });
  const entryOf = (change: ToolChange): Entry => {
    const { name = "", server_id, digest } = change.tool ?? {};
    return { kind: "Tools", key: `${name} ${server_id} ${digest}`, id: name, change };
  };
  return { entries: changes.map(entryOf), next: nextOffset(offset ?? 0, changes, total) };
}

async function memories(cursor: number | undefined, signal: AbortSignal): Promise<Page> {
  const page = await api.get("/memory", { query: { status: "pending", limit: PAGE, cursor }, signal });
  const entryOf = (memory: Memory): Entry => ({
    kind: "Memories",
    key: `${memory.id} ${memory.choices?.digest}`,
    id: memory.id,
    memory,
  });
  return { entries: page.memories.map(entryOf), next: page.next_cursor };
}

/** A denial stays in the list until its caller has heard it. */
const isOpen = (entry: Entry) => entry.kind !== "Calls" || entry.call.state !== "denied";

/** `shown` picks the kinds. A new `round` gives up the places of the cards that have left. */
export function usePlaces(shown: Kind[], round: number) {
  const lists = {
    Calls: usePages("calls", calls),
    Tools: usePages("tools", tools),
    Memories: usePages("memories", memories, changesAndTicks),
  };
  const wanted = shown.map((kind) => lists[kind]);
  const order = useRef({ of: "", places: new Map<string, Place>() });
  const of = JSON.stringify([shown, round]);
  if (order.current.of !== of) order.current = { of, places: new Map() };

  const error = wanted.find((list) => list.error)?.error;
  if (wanted.some((list) => !list.data)) return { error };
  const entries = wanted.flatMap((list) => list.data ?? []).flatMap((page) => page.entries);
  const { places } = order.current;
  for (const { key, id, kind } of entries.filter(isOpen)) places.set(key, { key, id, kind });
  const byKey = new Map(entries.map((entry) => [entry.key, entry]));
  const longer = wanted.filter((list) => list.more);
  const more = () => {
    for (const list of longer) list.more?.();
  };
  return {
    data: [...places.values()].map((place) => ({ ...place, entry: byKey.get(place.key) })),
    more: longer.length > 0 ? more : undefined,
  };
}

export const hasLeft = ({ entry }: Place) => !entry || !isOpen(entry);
