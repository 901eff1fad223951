import { api } from "../../api/client";
import type { Deed, Traced } from "../../api/types";
import { count, counted, words } from "../../format";
import { useCaller } from "../../state/caller";
import { link } from "../../state/route";
import { useLoad } from "../../state/use-load";
import { Badge, Dot } from "../../ui/badge";
import { Await } from "../../ui/states";
import { Time, ToolName } from "../../ui/text";

const MAX_SHOWN = 20;

/** Which runs were handed a memory, or a run's memories, and what they did afterwards. */
export function Trace({ of }: { of: Traced }) {
  const { may } = useCaller();
  const trace = useLoad(of, (signal) => api.get("/trace", { query: of, signal }));
  return (
    <Await loaded={trace}>
      {({ memories, total_memories, runs, total_runs }) => {
        if (total_memories === 0)
          return <p class="muted">This run wrote no memory, so there is nothing to trace.</p>;
        return (
          <div class="stack">
            {of.run_id && (
              <ul class="deeds">
                {memories.slice(0, MAX_SHOWN).map(({ memory_id: id, title, status, source_type }) => (
                  <li key={id}>
                    <a class="clipped" href={may.review ? link("memory", { id }) : undefined}>
                      {title ?? id}
                    </a>
                    <span class="muted">{words(source_type)}</span>
                    <Badge code={status} />
                  </li>
                ))}
                <More left={total_memories - MAX_SHOWN} />
              </ul>
            )}
            <p class="muted">
              {total_runs === 0
                ? "No run was handed this in a context pack."
                : `Handed to ${counted(total_runs, "run")}. These calls came after that, not necessarily because of it.`}
            </p>
            <ol class="timeline">
              {runs.slice(0, MAX_SHOWN).map((run) => (
                <li key={run.seq}>
                  <header>
                    {run.run_id ? <a href={link("runs", { id: run.run_id })}>{run.run_id}</a> : <i>No run</i>}
                    <span class="muted">
                      <bdi>{run.agent}</bdi>, <Time at={run.handed_at} />
                    </span>
                  </header>
                  <ul class="deeds">
                    {run.after.slice(0, MAX_SHOWN).map((deed) => (
                      <DeedLine key={deed.id} deed={deed} />
                    ))}
                    <More left={run.total_after - MAX_SHOWN} />
                  </ul>
                </li>
              ))}
              <More left={total_runs - MAX_SHOWN} />
            </ol>
          </div>
        );
      }}
    </Await>
  );
}

const More = ({ left }: { left: number }) =>
  left > 0 ? <li class="muted">and {count(left)} more</li> : null;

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
