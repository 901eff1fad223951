import { Check, X } from "lucide-preact";
import { useState } from "preact/hooks";
import { api } from "../../api/client";
import type { Approval } from "../../api/types";
import { useCaller } from "../../state/caller";
import { linkHere } from "../../state/route";
import { useAction } from "../../state/use-action";
import { Badge } from "../../ui/badge";
import { Button } from "../../ui/controls";
import { Problem } from "../../ui/states";
import { Json, Time, ToolName } from "../../ui/text";
import { Item } from "./item";

export function HeldCall({ call }: { call: Approval }) {
  const [action, isOwn] = [useAction(), useCaller().name === call.principal];
  const [reason, setReason] = useState("");
  const answer = (approve: boolean) =>
    action.run(async () => {
      const route = approve ? "/approvals/{id}/approve" : "/approvals/{id}/deny";
      await api.post(route, { path: { id: call.id }, body: { reason } });
      return approve ? `Approved. It runs when ${call.agent} repeats the call.` : "Denied.";
    });
  const about = (
    <>
      <bdi>{call.agent}</bdi> asked at <Time at={call.requested_at} />, expires <Time at={call.expires_at} />
    </>
  );
  return (
    <Item title={<ToolName of={call} />} badges={call.class && <Badge code={call.class} />} about={about}>
      {call.reason && <blockquote class="prose">{call.reason}</blockquote>}
      {call.arguments === undefined ? (
        <a href={linkHere({ row: call.id })}>Open the call to see its arguments</a>
      ) : (
        <Json value={call.arguments} />
      )}
      <Problem text={action.error} />
      {isOwn ? (
        <p class="muted">This is your own call, so someone else must answer.</p>
      ) : (
        <div class="buttons">
          <input
            class="grows"
            aria-label="Reason"
            placeholder="Reason (optional)"
            value={reason}
            onInput={(event) => setReason(event.currentTarget.value)}
          />
          <Button icon={X} disabled={action.busy} onClick={() => answer(false)}>
            Deny
          </Button>
          <Button icon={Check} kind="primary" disabled={action.busy} onClick={() => answer(true)}>
            Approve
          </Button>
        </div>
      )}
    </Item>
  );
}
