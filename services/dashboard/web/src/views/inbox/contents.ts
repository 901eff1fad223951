// What waits for a person. The frame loads it, since it shows the count beside every view.
import { createContext } from "preact";
import { api } from "../../api/client";
import type { Caller } from "../../api/types";
import { type Loaded, useLoad } from "../../state/use-load";

const MAX_MEMORIES = 50;

async function load({ may }: Caller, signal: AbortSignal) {
  const [calls, tools, memories] = await Promise.all([
    api.get("/approvals", { signal }),
    may.read_content ? api.get("/tools/diff", { signal }) : { changes: [], total: 0 },
    api.get("/memory", { query: { status: "pending", limit: MAX_MEMORIES }, signal }),
  ]);
  return { calls, tools, memories };
}

export type Contents = Awaited<ReturnType<typeof load>>;

export const InboxContext = createContext<Loaded<Contents | undefined>>({});

export const useInbox = (caller: Caller) =>
  useLoad(caller, async (signal) => (caller.may.review ? load(caller, signal) : undefined));

export const waitingIn = ({ calls, tools, memories }: Contents) =>
  calls.total + tools.total + memories.memories.length;
