import { SearchX, X } from "lucide-preact";
import { api } from "../../api/client";
import type { Run } from "../../api/types";
import { count } from "../../format";
import { link, linkHere, type Params, route } from "../../state/route";
import { useLoad } from "../../state/use-load";
import { HowToConnect } from "../../ui/connect";
import { Heading, Pager } from "../../ui/layout";
import { Await, Empty } from "../../ui/states";
import { Path, Time } from "../../ui/text";
import { RunPage, UndoState } from "./detail";

const FILTERS = { folder: "Folder", client: "Client", agent: "Agent" };

export function RunsView() {
  const { id, ...params } = route.value.params;
  return id ? <RunPage key={id} id={id} /> : <RunList params={params} />;
}

const narrowed = (changes: Params) => linkHere({ ...changes, cursor: "" });

function RunList({ params }: { params: Params }) {
  const { cursor, folder, client, agent } = params;
  const query = { cursor, folder, client, agent };
  const page = useLoad(query, (signal) => api.get("/runs", { query, signal }));
  const filters = Object.entries(FILTERS).filter(([name]) => params[name]);
  const none =
    filters.length > 0 ? (
      <Empty icon={SearchX} title="No run matches" />
    ) : (
      <HowToConnect title="No runs yet" />
    );
  return (
    <>
      <Heading title="Runs">What an agent did in one sitting, and how to take it back.</Heading>
      {filters.length > 0 && (
        <div class="filters">
          {filters.map(([name, label]) => (
            <a key={name} class="chip" href={narrowed({ [name]: "" })} title="Remove this filter">
              <span>{label}</span>
              <bdi>{params[name]}</bdi>
              <X size={13} />
            </a>
          ))}
        </div>
      )}
      <Await loaded={page}>
        {({ runs, next_cursor }) => (
          <>
            {runs.length === 0 ? none : <RunTable runs={runs} />}
            <Pager first={cursor && narrowed({})} next={!!next_cursor && linkHere({ cursor: next_cursor })} />
          </>
        )}
      </Await>
    </>
  );
}

function RunTable({ runs }: { runs: Run[] }) {
  const numbers = {
    Turns: "turns",
    Calls: "calls",
    Changing: "changing_calls",
    Refused: "refused_calls",
  } as const;
  return (
    <table class="table runs" aria-label="Runs">
      <thead>
        <tr>
          <th class="time">Last active</th>
          <th class="name">First prompt</th>
          <th class="folder">Folder</th>
          <th class="agent">Client</th>
          {Object.keys(numbers).map((title) => (
            <th key={title} class="number">
              {title}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {runs.map((run) => (
          <tr key={run.id}>
            <td class="time">
              <Time at={run.updated_at} />
            </td>
            <td class="name">
              <UndoState run={run} />{" "}
              <a
                class={run.first_prompt ? "opens" : "opens tool"}
                data-item
                href={link("runs", { id: run.id })}
              >
                {run.first_prompt || run.id}
              </a>
            </td>
            <td class="folder">
              {run.folder && (
                <a class="above" href={narrowed({ folder: run.folder })}>
                  <Path path={run.folder} />
                </a>
              )}
            </td>
            <td class="agent">
              <a class="above" href={narrowed(run.client ? { client: run.client } : { agent: run.agent })}>
                {run.client ?? run.agent}
              </a>
            </td>
            {Object.values(numbers).map((field) => (
              <td key={field} class={run[field] ? "number" : "number muted"}>
                {count(run[field])}
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}
