// A run as it was lived: each prompt, the calls that followed it, and what those did to files.
import { ArrowDown } from "lucide-preact";
import { useContext, useEffect, useMemo, useState } from "preact/hooks";
import { api } from "../../api/client";
import type { Row, Run, Turn } from "../../api/types";
import { useCaller } from "../../state/caller";
import { never } from "../../state/node";
import { route } from "../../state/route";
import { useLoad } from "../../state/use-load";
import { useRows } from "../../state/use-rows";
import { Button, More } from "../../ui/controls";
import { Lazy, LazyList } from "../../ui/lazy";
import { Await } from "../../ui/states";
import { Call } from "./call";
import { ChangedFiles } from "./files";
import { Prompt } from "./prompt";
import { StepsContext } from "./undo-links";
import { useFollowing } from "./use-following";

/** How many calls are loaded at first, and with each request for earlier ones. */
const LOADED_CALLS = 10_000;
const BATCH_CALLS = 20;
const HEIGHTS = { prompt: 90, call: 44, files: 160 };

/** The calls before the first prompt have no turn. */
type Part = { turn?: Turn; rows: Row[] };

async function loadTurns(id: string, signal: AbortSignal): Promise<Turn[]> {
  const all: Turn[] = [];
  for (;;) {
    const query = { limit: 1, from_turn: all.length + 1 };
    const { turns, run } = await api.get("/runs/{id}", { path: { id }, query, signal });
    all.push(...turns);
    if (turns.length === 0 || all.length >= (run?.turns ?? 0)) return all;
  }
}

/** `rows` are newest first. A call belongs to the last prompt before it. */
function partsOf(turns: Turn[], rows: Row[], hasOlder: boolean): Part[] {
  const parts: Part[] = [undefined, ...turns].map((turn) => ({ turn, rows: [] }));
  let at = 0;
  for (const row of rows.toReversed()) {
    while (at < turns.length && (turns[at]?.started_at ?? "") <= row.timestamp) at++;
    parts[at]?.rows.push(row);
  }
  const first = hasOlder ? parts.findIndex((part) => part.rows.length > 0) : 0;
  return parts.slice(first).filter((part) => part.turn || part.rows.length > 0);
}

export function Conversation({ run }: { run: Run }) {
  const [limit, setLimit] = useState(LOADED_CALLS);
  const calls = useRows({ filter: { run_id: run.id }, limit, grows: true });
  const turns = useLoad(run.id, (signal) => loadTurns(run.id, signal), never, run.turns);
  const parts = useMemo(
    () => turns.data && calls.data && partsOf(turns.data, calls.data.rows, calls.data.hasOlder),
    [turns.data, calls.data],
  );
  const earlier = { more: calls.data?.hasOlder ? () => setLimit(limit + LOADED_CALLS) : undefined };
  return (
    <Await loaded={{ data: parts, error: calls.error ?? turns.error }}>
      {(parts) => (
        <>
          <More of={earlier}>Show earlier calls</More>
          <Parts run={run} parts={parts} />
        </>
      )}
    </Await>
  );
}

function Parts({ run, parts }: { run: Run; parts: Part[] }) {
  const last = parts.at(-1);
  const { box, isAtEnd, follow } = useFollowing(`${last?.turn?.seq} ${last?.rows.at(-1)?.id}`);
  // A search links to the entry that it found. A call that ran meanwhile spans that entry too.
  const seq = Number(route.value.params.entry);
  const found = useMemo(() => {
    if (parts.some(({ turn }) => turn?.seq === seq)) return undefined;
    const spanning = parts.flatMap(({ rows }) =>
      rows.filter((row) => row.seq <= seq && seq <= row.updated_seq),
    );
    return spanning.find((row) => row.updated_seq === seq) ?? spanning.at(-1);
  }, [parts, seq]);
  useEffect(() => {
    const turn = parts.find(({ turn }) => turn?.seq === seq)?.turn;
    const target = turn
      ? document.getElementById(`turn-${turn.number}`)
      : box.current?.querySelector(".found");
    target?.scrollIntoView({ block: turn ? "start" : "center" });
  }, [seq]);
  return (
    <div class="conversation" ref={box}>
      {parts.map((part) => (
        <TurnPart key={part.turn?.seq ?? 0} run={run} part={part} found={found} />
      ))}
      {!isAtEnd && (
        <div class="to-end">
          <Button icon={ArrowDown} onClick={follow}>
            Latest
          </Button>
        </div>
      )}
    </div>
  );
}

function TurnPart({ run, part: { turn, rows }, found }: { run: Run; part: Part; found?: Row }) {
  const { may } = useCaller();
  const known = useContext(StepsContext);
  const steps = rows.flatMap((row) => known.get(row.id) ?? []);
  // What came before a first prompt is no turn, so its files are shown only with each call's.
  const showsFiles =
    may.read_content && (turn || run.turns === 0) && steps.some((step) => step.store || step.is_incomplete);
  return (
    <section class="turn" id={turn && `turn-${turn.number}`}>
      {turn ? (
        <Lazy estimatedHeight={HEIGHTS.prompt}>{() => <Prompt turn={turn} steps={steps} />}</Lazy>
      ) : (
        <h2 class="muted">{run.turns > 0 ? "Before the first prompt" : "Calls"}</h2>
      )}
      {rows.length > 0 && (
        <div class="calls">
          <LazyList
            items={rows}
            itemHeight={HEIGHTS.call}
            batch={BATCH_CALLS}
            pinned={found && rows.indexOf(found)}
          >
            {(batch) =>
              batch.map((row) => (
                <Call
                  key={row.id}
                  runId={run.id}
                  row={row}
                  step={known.get(row.id)}
                  isFound={row === found}
                />
              ))
            }
          </LazyList>
        </div>
      )}
      {showsFiles && (
        <Lazy estimatedHeight={HEIGHTS.files}>
          {() => <ChangedFiles runId={run.id} scope={{ turn: turn?.number }} />}
        </Lazy>
      )}
    </section>
  );
}
