import { Brain, History, SearchX } from "lucide-preact";
import { api } from "../../api/client";
import type { Memory } from "../../api/types";
import { words } from "../../format";
import { actions, changes } from "../../state/node";
import { go, linkHere, type Params, route } from "../../state/route";
import { useLoad } from "../../state/use-load";
import { Badge } from "../../ui/badge";
import { SearchBox, Select } from "../../ui/controls";
import { Heading, Pager } from "../../ui/layout";
import { Await, Empty } from "../../ui/states";
import { Time } from "../../ui/text";
import { MemoryDrawer } from "./detail";
import { Labels } from "./parts";

const PAGE = 48;
const STATUSES = [
  "pending_confirmation",
  "pending_review",
  "superseded",
  "undone",
  "forgotten",
  "rejected",
  "expired",
];
const SHOWN = {
  "": "Active",
  all: "Any status",
  ...Object.fromEntries(STATUSES.map((code) => [code, words(code)])),
};

async function load({ q, status = "active", as_of, cursor }: Params, signal: AbortSignal) {
  if (q) {
    const pack = await api.post("/memory/search", { body: { query: q, as_of, max_items: PAGE }, signal });
    return { memories: pack.relevant_memories, next_cursor: null };
  }
  const query = {
    status: status === "all" ? "" : status,
    as_of,
    limit: PAGE,
    cursor: Number(cursor) || undefined,
  };
  return api.get("/memory", { query, signal });
}

export function MemoryView() {
  const { id, ...asked } = route.value.params;
  // A search is itself recorded, so it must not be repeated whenever the ledger grows.
  const page = useLoad(asked, (signal) => load(asked, signal), asked.q ? actions : changes);
  const set = (name: string) => (value: string) => go(linkHere({ [name]: value, cursor: "" }));
  return (
    <>
      <Heading title="Memory">What agents remember, who wrote it, and how it changed.</Heading>
      <div class="filters">
        <SearchBox label="Search memories" value={asked.q} onSearch={set("q")} />
        <SearchBox
          label="As of: a seq, a date, or 2h"
          icon={History}
          value={asked.as_of}
          onSearch={set("as_of")}
        />
        {!asked.q && <Select label="Status" value={asked.status} options={SHOWN} onChange={set("status")} />}
      </div>
      {asked.as_of && (
        <p class="notice" data-tone="blue">
          <History size={16} />
          <span>
            This is memory as it stood at {asked.as_of}. <a href={linkHere({ as_of: "" })}>Back to now</a>
          </span>
        </p>
      )}
      <Await loaded={page}>
        {({ memories, next_cursor }) => (
          <>
            {memories.length === 0 && <NoMemories filtered={Object.keys(asked).length > 0} />}
            <div class="memories">
              {memories.map((memory) => (
                <MemoryCard key={memory.id} memory={memory} />
              ))}
            </div>
            <Pager
              first={asked.cursor && linkHere({ cursor: "" })}
              next={next_cursor != null && linkHere({ cursor: String(next_cursor) })}
            />
          </>
        )}
      </Await>
      {id && <MemoryDrawer key={id} id={id} as_of={asked.as_of} />}
    </>
  );
}

function MemoryCard({ memory }: { memory: Memory }) {
  return (
    <a class="card memory" data-item href={linkHere({ id: memory.id })}>
      <header>
        <h2>{memory.title ?? <i class="muted">Its text is gone</i>}</h2>
        {memory.status !== "active" && <Badge code={memory.status} />}
      </header>
      <p class="prose">{memory.canonical_text}</p>
      <Labels memory={memory} />
      <small class="muted">
        <bdi>{memory.author}</bdi> · <Time at={memory.updated_at} /> · revision {memory.revision}
      </small>
    </a>
  );
}

function NoMemories({ filtered }: { filtered: boolean }) {
  return filtered ? (
    <Empty icon={SearchX} title="No memory matches">
      A search finds active memories only.
    </Empty>
  ) : (
    <Empty icon={Brain} title="No memories yet">
      Ask an agent to remember something. What it commits through deedlog appears here.
    </Empty>
  );
}
