// How much waits for a person. The frame loads it, since it shows the count beside every view.
import { createContext } from "preact";
import { api } from "../../api/client";
import type { Caller } from "../../api/types";
import { changesAndTicks } from "../../state/node";
import { useLoad } from "../../state/use-load";

const NONE = { Calls: 0, Tools: 0, Memories: 0 };

export type Counts = typeof NONE;
export type Kind = keyof Counts;

export const CountsContext = createContext(NONE);

async function load(signal: AbortSignal): Promise<Counts> {
  const [calls, { tools }, memories] = await Promise.all([
    api.get("/approvals", { query: { limit: 1 }, signal }),
    api.get("/tools", { query: { changed_only: true }, signal }),
    api.get("/memory", { query: { status: "pending", limit: 1 }, signal }),
  ]);
  return { Calls: calls.total, Tools: tools.length, Memories: memories.total ?? 0 };
}

/** A confirmation expires with no entry. */
export const useCounts = ({ may }: Caller) =>
  useLoad(may.review, async (signal) => (may.review ? load(signal) : NONE), changesAndTicks).data ?? NONE;

export const totalOf = ({ Calls, Tools, Memories }: Counts) => Calls + Tools + Memories;
