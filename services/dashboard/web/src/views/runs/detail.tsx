import { ArrowLeft } from "lucide-preact";
import { api } from "../../api/client";
import type { Run } from "../../api/types";
import { count } from "../../format";
import { link, linkHere } from "../../state/route";
import { useLoad } from "../../state/use-load";
import { Badge } from "../../ui/badge";
import { Card, Heading, Pager, Section, Tile } from "../../ui/layout";
import { Await } from "../../ui/states";
import { Time } from "../../ui/text";
import { OpenRow } from "../activity/detail";
import { RowTable } from "../activity/table";
import { Trace } from "./trace";
import { UndoPlan } from "./undo";

const UNDO_STATES: Record<string, string> = { started: "undo begun", partial: "partly undone" };

export function UndoState({ run: { undo_state } }: { run: Run }) {
  return undo_state === "none" ? null : <Badge code={undo_state} label={UNDO_STATES[undo_state]} />;
}

export function RunPage({ id, cursor }: { id: string; cursor?: string }) {
  const page = useLoad([id, cursor], (signal) =>
    api.get("/runs/{id}", { path: { id }, query: { cursor }, signal }),
  );
  const run = page.data?.run;
  return (
    <>
      <a class="back" href={link("runs")}>
        <ArrowLeft size={14} /> Runs
      </a>
      <Heading title={id} aside={run && <UndoState run={run} />}>
        {run && (
          <>
            <bdi>{run.agent}</bdi>, from <Time at={run.started_at} full /> to <Time at={run.updated_at} />
          </>
        )}
      </Heading>
      <Await loaded={page}>
        {({ run, timeline, next_cursor }) =>
          run && (
            <>
              <div class="tiles">
                <Tile label="Calls" value={count(run.calls)} />
                <Tile label="Changing" value={count(run.changing_calls)} tone="amber" />
                <Tile label="Refused" value={count(run.refused_calls)} tone="violet" />
                <Tile label="Memory changes" value={count(run.memory_changes)} tone="blue" />
              </div>
              <div class="columns">
                <UndoPlan run={run} />
                <Card title="Trace">
                  <Trace of={{ run_id: id }} />
                </Card>
              </div>
              <Section
                title="Timeline"
                aside={<a href={link("activity", { run_id: id })}>Filter it in Activity</a>}
              >
                <RowTable rows={timeline} />
                <Pager
                  first={cursor && linkHere({ cursor: "" })}
                  next={!!next_cursor && linkHere({ cursor: next_cursor })}
                />
              </Section>
            </>
          )
        }
      </Await>
      <OpenRow />
    </>
  );
}
