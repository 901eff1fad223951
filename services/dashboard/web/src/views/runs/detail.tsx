import { ArrowLeft, CirclePause } from "lucide-preact";
import { api } from "../../api/client";
import type { Run } from "../../api/types";
import { counted } from "../../format";
import { useCaller, useMayChange } from "../../state/caller";
import { status } from "../../state/node";
import { go, link, linkHere, route } from "../../state/route";
import { useLoad } from "../../state/use-load";
import { Badge } from "../../ui/badge";
import { LinkButton, Tabs } from "../../ui/controls";
import { Card, Heading } from "../../ui/layout";
import { Await, Notice, Problem } from "../../ui/states";
import { Path, Time } from "../../ui/text";
import { OpenRow } from "../activity/detail";
import { Conversation } from "./conversation";
import { ChangedFiles } from "./files";
import { OpenPlan } from "./preview";
import { Trace } from "./trace";
import { StepsContext, UndoLinks, useSteps } from "./undo-links";

const UNDO_STATES: Record<string, string> = { started: "undo begun", partial: "partly undone" };

export function UndoState({ run: { undo_state } }: { run: Run }) {
  return undo_state === "none" ? null : <Badge code={undo_state} label={UNDO_STATES[undo_state]} />;
}

export function RunPage({ id }: { id: string }) {
  const page = useLoad(id, (signal) => api.get("/runs/{id}", { path: { id }, query: { limit: 1 }, signal }));
  return (
    <div class="run stack">
      <a class="back" href={link("runs")}>
        <ArrowLeft size={14} /> Runs
      </a>
      {!page.data && <Heading title={id} />}
      <Await loaded={page}>{({ run }) => run && <Story run={run} />}</Await>
      <OpenRow />
    </div>
  );
}

function Story({ run }: { run: Run }) {
  const { may } = useCaller();
  const maySuspend = useMayChange().administer;
  const steps = useSteps(run.id);
  const isSuspended = status.value?.suspensions.some(
    ({ agent, run_id }) => (!agent || agent === run.agent) && (!run_id || run_id === run.id),
  );
  const tabs = may.read_content ? ["Conversation", "Files", "Trace"] : ["Conversation", "Trace"];
  const tab = tabs.find((tab) => tab.toLowerCase() === route.value.params.tab) ?? "Conversation";
  const buttons = (
    <>
      <UndoState run={run} />
      {maySuspend && !isSuspended && (
        <LinkButton icon={CirclePause} href={link("rules", { agent: run.agent })}>
          Suspend agent
        </LinkButton>
      )}
      <UndoLinks steps={[...(steps.data?.values() ?? [])]} what="run" scope={{}} kind="primary" />
    </>
  );
  const counts = [
    run.turns > 0 && counted(run.turns, "turn"),
    (run.calls > 0 || run.memory_changes === 0) && counted(run.calls, "call"),
    run.memory_changes > 0 && counted(run.memory_changes, "memory change"),
    run.refused_calls > 0 && `${run.refused_calls} refused`,
  ];
  return (
    <StepsContext.Provider value={steps.data ?? new Map()}>
      <Heading title={run.first_prompt || run.id} aside={buttons}>
        <bdi>{run.agent}</bdi>{" "}
        {run.folder && (
          <>
            in <Path path={run.folder} />
          </>
        )}{" "}
        · <Time at={run.started_at} full /> to <Time at={run.updated_at} /> ·{" "}
        {counts.filter(Boolean).join(", ")}
      </Heading>
      {isSuspended && (
        <Notice tone="amber" icon={CirclePause}>
          <p>
            It is suspended, so its calls are refused.{" "}
            {maySuspend && <a href={link("rules")}>Resume it in Rules</a>}
          </p>
        </Notice>
      )}
      <Problem text={steps.error && `Its undo cannot be planned here: ${steps.error}`} />
      <div class="buttons apart">
        <Tabs
          label="Part"
          value={tab}
          options={tabs}
          onChange={(tab) => go(linkHere({ tab: tab.toLowerCase() }))}
        />
        <a href={link("activity", { run_id: run.id })}>Filter it in Activity</a>
      </div>
      {tab === "Conversation" && <Conversation run={run} />}
      {tab === "Files" && <ChangedFiles runId={run.id} scope={{}} none="This run changed no file." />}
      {tab === "Trace" && (
        <Card title="What followed its memories">
          <Trace of={{ run_id: run.id }} />
        </Card>
      )}
      <OpenPlan run={run} />
    </StepsContext.Provider>
  );
}
