import { Undo2 } from "lucide-preact";
import { api } from "../../api/client";
import type { Approval } from "../../api/types";
import { useMayChange } from "../../state/caller";
import { link, linkHere } from "../../state/route";
import { ActionButton } from "../../ui/controls";
import { Time, ToolName } from "../../ui/text";

/** Where the undo that a compensating call belongs to is planned again. */
export const undoLink = ({ run_id, undoes }: Approval) =>
  link("runs", { id: run_id ?? "", plan: "undo", call: undoes ?? "" });

/** `call` is absent once its answer was used, or it has expired. */
export function AnsweredCall({ id, call }: { id: string; call?: Approval }) {
  const mayChange = useMayChange();
  const open = <a href={linkHere({ row: id })}>Open the call</a>;
  if (!call) return <p>This call no longer waits. {open}</p>;
  if (call.state === "denied") {
    return (
      <p>
        {call.answered_by} has denied <ToolName of={call} />, so it will not run. {open}
      </p>
    );
  }
  async function withdraw() {
    await api.post("/approvals/{id}/withdraw", { path: { id }, body: {} });
    return "Withdrawn. The call will not run.";
  }
  return (
    <>
      <p>
        {call.answered_by} has approved <ToolName of={call} />. It runs once, if{" "}
        {call.undoes ? "the undo is applied again" : `${call.agent} repeats it`} before{" "}
        <Time at={call.expires_at} />. {open}
      </p>
      <div class="buttons">
        {mayChange.review && (
          <ActionButton icon={Undo2} work={withdraw}>
            Withdraw approval
          </ActionButton>
        )}
        {call.undoes && mayChange.undo && <a href={undoLink(call)}>Finish the undo</a>}
      </div>
    </>
  );
}
