import { RefreshCw, Undo2 } from "lucide-preact";
import { useState } from "preact/hooks";
import { api } from "../../api/client";
import type { Run, UndoStep } from "../../api/types";
import { counted } from "../../format";
import { useCaller } from "../../state/caller";
import { acted, actions } from "../../state/node";
import { link, linkHere } from "../../state/route";
import { useLoad } from "../../state/use-load";
import { Badge, toneOf } from "../../ui/badge";
import { Ask, Button } from "../../ui/controls";
import { Card } from "../../ui/layout";
import { Await } from "../../ui/states";
import { Json, ToolName } from "../../ui/text";

const FIRST_STEPS = 50;

export function UndoPlan({ run }: { run: Run }) {
  const { may } = useCaller();
  const [asking, setAsking] = useState(false);
  const [whole, setWhole] = useState(false);
  const [failed, setFailed] = useState<UndoStep[]>([]);
  // A plan may ask the servers how things stand, so it is made again only on request.
  const plan = useLoad(run.id, (signal) => api.get("/undo", { query: { run_id: run.id }, signal }), actions);
  const steps = plan.data?.steps.map((step) => failed.find(({ id }) => id === step.id) ?? step) ?? [];
  const ready = plan.data?.steps.filter((step) => step.undoable).length ?? 0;

  async function apply() {
    const { steps } = await api.post("/undo", { body: { run_id: run.id } });
    const having = (...statuses: string[]) => steps.filter(({ status }) => statuses.includes(status));
    setFailed(having("failed"));
    const [held, left] = [having("held", "waiting").length, having("failed", "blocked").length];
    return [
      `${counted(having("undone").length, "step")} undone.`,
      held > 0 && `${held} await approval; apply again after that.`,
      left > 0 && `${left} could not be.`,
    ]
      .filter(Boolean)
      .join(" ");
  }

  const buttons = (
    <div class="buttons">
      <Button icon={RefreshCw} kind="quiet" label="Plan again" onClick={acted} />
      {may.call_tools && ready > 0 && !asking && (
        <Button icon={Undo2} kind="primary" onClick={() => setAsking(true)}>
          Undo {counted(ready, "step")}
        </Button>
      )}
    </div>
  );
  return (
    <Card title="Undo plan" aside={buttons}>
      {asking && (
        <Ask verb="Apply the undo" danger work={apply} onClose={() => setAsking(false)}>
          <p>
            This restores files, calls real tools and changes memory. What someone has changed since stays.
          </p>
        </Ask>
      )}
      <Await loaded={plan}>
        {() => (
          <ol class="timeline plan">
            {steps.length === 0 && (
              <p class="muted">This run changed nothing, so there is nothing to undo.</p>
            )}
            {steps.slice(0, whole ? undefined : FIRST_STEPS).map((step) => (
              <Step key={step.id} step={step} />
            ))}
          </ol>
        )}
      </Await>
      {plan.data?.unreached.map((what) => (
        <p key={what} class="prose">
          Not undone: <bdi>{what}</bdi>
        </p>
      ))}
      {!whole && steps.length > FIRST_STEPS && (
        <Button onClick={() => setWhole(true)}>Show all {counted(steps.length, "step")}</Button>
      )}
    </Card>
  );
}

function Step({ step }: { step: UndoStep }) {
  const { may } = useCaller();
  return (
    <li data-tone={toneOf(step.status)}>
      <header>
        <a href={linkHere({ row: step.id })}>
          <ToolName of={step} />
        </a>
        <bdi class="muted clipped">{step.subject}</bdi>
        <Badge code={step.status} />
      </header>
      <p class="prose">
        {step.message} {step.status === "held" && may.review && <a href={link("inbox")}>Go to the inbox</a>}
      </p>
      {step.calls.length > 0 && (
        <details>
          <summary>{counted(step.calls.length, "compensating call")}</summary>
          <Json value={step.calls} />
        </details>
      )}
    </li>
  );
}
