import { api } from "../../api/client";
import type { Deed, Traced } from "../../api/types";
import { counted, words } from "../../format";
import { useCaller } from "../../state/caller";
import { link } from "../../state/route";
import { nextOffset, usePages } from "../../state/use-pages";
import { Badge, Dot } from "../../ui/badge";
import { More } from "../../ui/controls";
import { Await } from "../../ui/states";
import { Time, ToolName } from "../../ui/text";

const FIRST_DEEDS = 5;

/** Which runs were handed a memory, or a run's memories, and what they did afterwards. */
export function Trace({ of }: { of: Traced }) {
  return (
    <div class="stack">
      {of.run_id && <Written of={of} />}
      <Handed of={of} />
    </div>
  );
}

function Written({ of }: { of: Traced }) {
  const { may } = useCaller();
  const pages = usePages(of, async (memories_offset: number | undefined, signal) => {
    const { memories, total_memories } = await api.get("/trace", {
      query: { ...of, memories_offset },
      signal,
    });
    return { memories, next: nextOffset(memories_offset ?? 0, memories, total_memories) };
  });
  const memories = pages.data?.flatMap((page) => page.memories) ?? [];
  return (
    <>
      <ul class="deeds">
        {memories.map(({ memory_id: id, title, status, source_type }) => (
          <li key={id}>
            <a class="clipped" href={may.review ? link("memory", { id }) : undefined}>
              {title ?? id}
            </a>
            <span class="muted">{words(source_type)}</span>
            <Badge code={status} />
          </li>
        ))}
      </ul>
      <More of={pages}>Show more memories</More>
    </>
  );
}

function Handed({ of }: { of: Traced }) {
  const pages = usePages(of, async (runs_offset: number | undefined, signal) => {
    const trace = await api.get("/trace", { query: { ...of, runs_offset }, signal });
    return { ...trace, next: nextOffset(runs_offset ?? 0, trace.runs, trace.total_runs) };
  });
  return (
    <Await loaded={pages}>
      {(loaded) => {
        const { total_memories, total_runs } = loaded[0];
        if (total_memories === 0)
          return <p class="muted">This run wrote no memory, so there is nothing to trace.</p>;
        if (total_runs === 0) return <p class="muted">No run was handed this in a context pack.</p>;
        return (
          <>
            <p class="muted">
              Handed to {counted(total_runs, "run")}. These calls came after that, not necessarily because of
              it.
            </p>
            <ol class="timeline" aria-label="Runs that were handed it">
              {loaded
                .flatMap((page) => page.runs)
                .map(({ seq, run_id, agent, handed_at, after, total_after }) => (
                  <li key={seq}>
                    <header>
                      {run_id ? <a href={link("runs", { id: run_id })}>{run_id}</a> : <i>No run</i>}
                      <span class="muted">
                        <bdi>{agent}</bdi>, <Time at={handed_at} />
                      </span>
                    </header>
                    <ul class="deeds">
                      {after.slice(0, FIRST_DEEDS).map((deed) => (
                        <DeedLine key={deed.id} deed={deed} />
                      ))}
                    </ul>
                    {run_id && total_after > FIRST_DEEDS && (
                      <a href={link("activity", { run_id, start_time: handed_at })}>
                        See all {counted(total_after, "step")} after that
                      </a>
                    )}
                  </li>
                ))}
            </ol>
            <More of={pages}>Show earlier runs</More>
          </>
        );
      }}
    </Await>
  );
}

function DeedLine({ deed }: { deed: Deed }) {
  return (
    <li>
      <a class="clipped" href={link("activity", { row: deed.id })}>
        <ToolName of={deed} />
      </a>
      {deed.class && <Badge code={deed.class} />}
      <Dot code={deed.status} />
    </li>
  );
}
