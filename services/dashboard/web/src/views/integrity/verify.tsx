import { ShieldAlert, ShieldCheck } from "lucide-preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { send } from "../../api/client";
import { readEvents } from "../../api/events";
import type { Verdict } from "../../api/types";
import { count, counted } from "../../format";
import { useAction } from "../../state/use-action";
import { Button, Form } from "../../ui/controls";
import { Card } from "../../ui/layout";
import { Problem } from "../../ui/states";

type Progress = { checked: number; total: number; verdict?: Verdict | null };

export function Verify() {
  const action = useAction();
  const [progress, setProgress] = useState<Progress>();
  const running = useRef<AbortController | undefined>(undefined);
  useEffect(() => () => running.current?.abort(), []);

  async function verify(field: (name: string) => string) {
    running.current = new AbortController();
    const { signal } = running.current;
    setProgress(undefined);
    const body = { verifier_key: field("verifier_key"), replay: field("replay") !== "" };
    try {
      await readEvents(await send("post", "/verify/progress", { body, signal }), setProgress);
    } catch (error) {
      if (!signal.aborted) throw error;
    }
  }

  return (
    <Card title="Verify">
      <Form class="stack" onSubmit={(field) => action.run(() => verify(field))}>
        <p class="muted">
          The node reads every entry from its disk, and checks each hash, link and signature.
        </p>
        <label>
          Verifier key, from a copy kept elsewhere (optional)
          <input name="verifier_key" spellcheck={false} autocomplete="off" />
        </label>
        <div class="buttons">
          <label class="check grows">
            <input type="checkbox" name="replay" /> Also make every decision again
          </label>
          {action.busy && <Button onClick={() => running.current?.abort()}>Stop</Button>}
          <Button icon={ShieldCheck} kind="primary" disabled={action.busy}>
            Verify
          </Button>
        </div>
        {action.busy && (
          <label class="muted">
            {progress
              ? `${count(progress.checked)} of ${count(progress.total)} entries`
              : "Opening the ledger…"}
            <progress value={progress?.checked ?? 0} max={progress?.total || 1} />
          </label>
        )}
        <Problem text={action.error} />
        {progress?.verdict && <Outcome verdict={progress.verdict} />}
      </Form>
    </Card>
  );
}

function Outcome({ verdict: { ok, entries, erased, error, replay } }: { verdict: Verdict }) {
  const wrong = [
    ...(replay?.changed ?? []).map(
      ({ seq, recorded, replayed }) => `Entry ${seq} says ${recorded}, but its rules give ${replayed}.`,
    ),
    ...(replay?.orphans ?? []).map(({ seq }) => `Entry ${seq} is an outcome that no decision allowed.`),
    ...(replay?.differing_projections ?? []).map((name) => `The ${name} view is not what the ledger gives.`),
  ];
  return (
    <div class="notice" data-tone={ok ? "green" : "red"} role="status">
      {ok ? <ShieldCheck size={16} /> : <ShieldAlert size={16} />}
      <div>
        <b>{ok ? "The record is whole." : "The record does not verify."}</b>
        <p>
          {error ??
            `${counted(entries, "entry", "entries")} checked, ${count(erased ?? 0)} with erased content.`}
        </p>
        {replay && (
          <p>
            {counted(replay.decisions, "decision")} made again, {count(replay.not_replayable)} not replayable.
          </p>
        )}
        {wrong.map((line) => (
          <p key={line}>{line}</p>
        ))}
      </div>
    </div>
  );
}
