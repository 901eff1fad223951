import { Waypoints } from "lucide-preact";
import { api } from "../../api/client";
import type { Run } from "../../api/types";
import { count } from "../../format";
import { link, linkHere, route } from "../../state/route";
import { useLoad } from "../../state/use-load";
import { Heading, Pager } from "../../ui/layout";
import { Await, Empty } from "../../ui/states";
import { Time } from "../../ui/text";
import { RunPage, UndoState } from "./detail";

export function RunsView() {
  const { id, cursor } = route.value.params;
  return id ? <RunPage key={id} id={id} cursor={cursor} /> : <RunList cursor={cursor} />;
}

function RunList({ cursor }: { cursor?: string }) {
  const page = useLoad([cursor], (signal) => api.get("/runs", { query: { cursor }, signal }));
  return (
    <>
      <Heading title="Runs">What an agent did in one sitting, and how to take it back.</Heading>
      <Await loaded={page}>
        {({ runs, next_cursor }) =>
          runs.length === 0 ? (
            <Empty icon={Waypoints} title="No runs yet">
              An agent's calls form a run until it has been idle for half an hour, or under the id that it
              gives.
            </Empty>
          ) : (
            <>
              <RunTable runs={runs} />
              <Pager
                first={cursor && link("runs")}
                next={!!next_cursor && linkHere({ cursor: next_cursor })}
              />
            </>
          )
        }
      </Await>
    </>
  );
}

function RunTable({ runs }: { runs: Run[] }) {
  const numbers = {
    Calls: "calls",
    Changing: "changing_calls",
    Refused: "refused_calls",
    Memory: "memory_changes",
  } as const;
  return (
    <table class="table runs" aria-label="Runs">
      <thead>
        <tr>
          <th class="time">Last active</th>
          <th class="name">Run</th>
          <th class="agent">Agent</th>
          {Object.keys(numbers).map((title) => (
            <th key={title} class="number">
              {title}
            </th>
          ))}
          <th class="undo">Undo</th>
        </tr>
      </thead>
      <tbody>
        {runs.map((run) => (
          <tr key={run.id}>
            <td class="time">
              <Time at={run.updated_at} />
            </td>
            <td class="name">
              <a class="opens tool" data-item href={link("runs", { id: run.id })}>
                {run.id}
              </a>
            </td>
            <td class="agent">{run.agent}</td>
            {Object.values(numbers).map((field) => (
              <td key={field} class={run[field] ? "number" : "number muted"}>
                {count(run[field])}
              </td>
            ))}
            <td class="undo">
              <UndoState run={run} />
            </td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}
