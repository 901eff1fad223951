import { ShieldAlert, ShieldCheck } from "lucide-preact";
import { count, counted, sentence } from "../../format";
import { type Finding, failure, passed, problem, running, verify } from "../../state/verification";
import { Button, Form } from "../../ui/controls";
import { Card } from "../../ui/layout";
import { Problem } from "../../ui/states";
import { Time } from "../../ui/text";

export function Verify() {
  const progress = running.value;
  const start = (field: (name: string) => string) =>
    verify({ verifier_key: field("verifier_key"), replay: field("replay") !== "" });
  return (
    <Card title="Verify">
      <Form class="stack" onSubmit={start}>
        <p class="muted">
          The node reads every entry from its disk, and checks each hash, link and signature.
        </p>
        <label>
          Verifier key, from a copy kept elsewhere (optional)
          <input name="verifier_key" spellcheck={false} autocomplete="off" />
        </label>
        <div class="buttons">
          <label class="check grows">
            <input type="checkbox" name="replay" defaultChecked={failure.peek()?.replay} /> Also make every
            decision again
          </label>
          {progress && <Button onClick={progress.stop}>Stop</Button>}
          <Button icon={ShieldCheck} kind="primary" disabled={!!progress}>
            Verify
          </Button>
        </div>
        {progress && (
          <label class="muted">
            {progress.total
              ? `${count(progress.checked)} of ${count(progress.total)} entries`
              : "Opening the ledger…"}
            <progress value={progress.checked} max={progress.total || 1} />
          </label>
        )}
        <Problem text={problem.value} />
        {passed.value && <Outcome finding={passed.value} />}
        {failure.value && <Outcome finding={failure.value} />}
      </Form>
    </Card>
  );
}

function Outcome({ finding: { at, verdict } }: { finding: Finding }) {
  const { ok, entries, erased, error, replay } = verdict;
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
          {error
            ? sentence(error)
            : `${counted(entries, "entry", "entries")} checked, ${count(erased ?? 0)} with erased content.`}
        </p>
        {replay && (
          <p>
            {counted(replay.decisions, "decision")} made again, {count(replay.not_replayable)} not replayable.
          </p>
        )}
        {wrong.map((line) => (
          <p key={line}>{line}</p>
        ))}
        {!ok && (
          <p>
            This was found at <Time at={at} full />, and stays here until a later{" "}
            {replay ? "replay" : "check"} passes.
          </p>
        )}
      </div>
    </div>
  );
}
