import { Brain, History, SearchX } from "lucide-preact";
import { api } from "../../api/client";
import type { Memory } from "../../api/types";
import { count, time, words } from "../../format";
import { readMoment } from "../../moment";
import { status as node } from "../../state/node";
import { go, linkHere, type Params, route } from "../../state/route";
import { useLoad } from "../../state/use-load";
import { Badge } from "../../ui/badge";
import { SearchBox, Select } from "../../ui/controls";
import { Heading, Pager } from "../../ui/layout";
import { Await, Empty, Notice } from "../../ui/states";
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

function load({ q, status = "active", as_of, cursor }: Params, signal: AbortSignal) {
  const query = {
    query: q,
    status: q || status === "all" ? "" : status,
    as_of,
    limit: PAGE,
    cursor: Number(cursor) || undefined,
  };
  return api.get("/memory", { query, signal });
}

export function MemoryView() {
  const { id, ...asked } = route.value.params;
  const page = useLoad(asked, (signal) => load(asked, signal));
  const set = (name: string) => (value: string) => go(linkHere({ [name]: value, cursor: "" }));
  return (
    <>
      <Heading title="Memory">What agents remember, who wrote it, and how it changed.</Heading>
      <div class="filters">
        <SearchBox label="Search memories" value={asked.q} onSearch={set("q")} />
        <SearchBox
          label="As of"
          hint="As of: an entry, a time, or 2h"
          icon={History}
          value={time(asked.as_of ?? "", true)}
          onSearch={(typed) => set("as_of")(readMoment(typed))}
        />
        {!asked.q && <Select label="Status" value={asked.status} options={SHOWN} onChange={set("status")} />}
      </div>
      {asked.as_of && page.data && <Past asked={asked.as_of} moment={page.data.as_of_time} />}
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
              labels={asked.q ? ["Best matches", "More matches"] : undefined}
            />
          </>
        )}
      </Await>
      {id && <MemoryDrawer key={id} id={id} as_of={asked.as_of} />}
    </>
  );
}

function Past({ asked, moment }: { asked: string; moment?: string | null }) {
  return (
    <Notice tone="blue" icon={History}>
      <p>
        This is memory as it stood at {moment ? <Time at={moment} full /> : "the very start"}
        {/^\d+$/.test(asked) &&
          `, after entry ${count(Math.min(Number(asked), node.value?.size ?? Infinity))}`}
        . <a href={linkHere({ as_of: "" })}>Back to now</a>
      </p>
    </Notice>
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
