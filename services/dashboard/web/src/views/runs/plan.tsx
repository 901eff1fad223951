// All that a plan would do, or has done: to each file, beyond reach, and step by step.
import { api } from "../../api/client";
import type { Plan, UndoFile, UndoStep } from "../../api/types";
import { count, counted, sentence } from "../../format";
import { link } from "../../state/route";
import { useLoad } from "../../state/use-load";
import { Badge } from "../../ui/badge";
import { More } from "../../ui/controls";
import { Section } from "../../ui/layout";
import { LazyList } from "../../ui/lazy";
import { Notice } from "../../ui/states";
import { Json, Path, ToolName } from "../../ui/text";

const BATCH = 50;

type Props = { plan: Plan; folder?: string | null; more?: () => void };

export function PlanParts({ plan: { files, total_files, unreached, steps }, folder, more }: Props) {
  const short = (path: string) =>
    folder && path.startsWith(`${folder}/`) ? path.slice(folder.length + 1) : path;
  return (
    <>
      {unreached.length > 0 && (
        <Notice tone="amber">
          <b>No undo reaches this:</b>
          {unreached.map((what) => (
            <p key={what} class="prose">
              {what}
            </p>
          ))}
        </Notice>
      )}
      {total_files > 0 && (
        <Section title={`Files · ${count(total_files)}`}>
          <div class="plan">
            <LazyList items={files} itemHeight={58} batch={BATCH}>
              {(batch) => batch.map((file) => <File key={file.path} file={file} path={short(file.path)} />)}
            </LazyList>
          </div>
          <More of={{ more }}>Show more files</More>
        </Section>
      )}
      {steps.length > 0 && (
        <Section title={`Steps, newest first · ${count(steps.length)}`}>
          <div class="plan">
            <LazyList items={steps} itemHeight={62} batch={BATCH}>
              {(batch) =>
                batch.map((step) => <Step key={step.id} step={step} subject={short(step.subject ?? "")} />)
              }
            </LazyList>
          </div>
        </Section>
      )}
    </>
  );
}

function File({ file, path }: { file: UndoFile; path: string }) {
  return (
    <div class="planned">
      <Path path={path} />
      <Badge code={file.status} />
      <p class="prose muted">{sentence(file.message)}</p>
    </div>
  );
}

function Step({ step, subject }: { step: UndoStep; subject: string }) {
  const isPath = /^[^\s]*\/[^\s]*$/.test(subject);
  const isHeld = step.status === "held";
  return (
    <div class="planned">
      <span>
        <ToolName of={step} /> {isPath ? <Path path={subject} /> : <bdi class="tool">{subject}</bdi>}
      </span>
      <Badge code={step.status} />
      <p class="prose muted">
        {sentence(
          isHeld && step.effect && !step.message.startsWith(step.effect) ? step.effect : step.message,
        )}
      </p>
      {isHeld && <Approval step={step} />}
      {step.calls.length > 0 && (
        <details>
          <summary>{counted(step.calls.length, "compensating call")}</summary>
          <Json value={step.calls} />
        </details>
      )}
    </div>
  );
}

/** How a held step is finished. */
function Approval({ step: { approval_id: id, may_approve } }: { step: UndoStep }) {
  const row = useLoad(id, async (signal) =>
    id ? api.get("/activity/{id}", { path: { id }, signal }) : undefined,
  ).data;
  if (row?.approved_by) return <p>{row.approved_by} has approved it. To finish, plan again and apply.</p>;
  if (row?.denied_by) return <p>{row.denied_by} has denied it.</p>;
  if (may_approve) return <p>You may approve it yourself, as you apply.</p>;
  if (!id) return <p>Someone else must approve it. Applying asks them.</p>;
  return (
    <p>
      Another reviewer can approve it in <a href={link("inbox")}>the inbox</a>, and the owner with{" "}
      <code>deedlog approvals approve {id}</code>
    </p>
  );
}
