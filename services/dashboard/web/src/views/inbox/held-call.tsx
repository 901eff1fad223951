import { Check, X } from "lucide-preact";
import { useMemo, useState } from "preact/hooks";
import { api } from "../../api/client";
import type { Approval } from "../../api/types";
import { useCaller, useMayChange } from "../../state/caller";
import { draftOf } from "../../state/drafts";
import { never } from "../../state/node";
import { link, linkHere } from "../../state/route";
import { useAction } from "../../state/use-action";
import { type Loaded, useLoad } from "../../state/use-load";
import { Badge } from "../../ui/badge";
import { Button } from "../../ui/controls";
import { Facts } from "../../ui/layout";
import { Await, Problem } from "../../ui/states";
import { Command, FIRST_CHARS, Json, Path, Time, ToolName, Unfolding } from "../../ui/text";
import { undoLink } from "./answered-call";
import { Item } from "./item";

export function HeldCall({ call }: { call: Approval }) {
  const { may } = useCaller();
  const mayAnswer = useMayChange().review;
  // The list leaves out long arguments.
  const isCut = call.arguments === undefined && !call.erased;
  const whole = useLoad(
    isCut,
    async (signal) => (isCut ? api.get("/activity/{id}", { path: { id: call.id }, signal }) : {}),
    never,
  );
  const shown: Loaded<{ arguments?: unknown }> = isCut ? whole : { data: call };
  const [isWhole, setIsWhole] = useState(false);
  const value = shown.data?.arguments;
  const isLong = useMemo(() => JSON.stringify(value ?? {}, null, 2).length > FIRST_CHARS, [value]);
  const isFolded = isLong && !isWhole;
  const about = (
    <>
      <bdi>{call.agent}</bdi> asked at <Time at={call.requested_at} />, expires <Time at={call.expires_at} />
    </>
  );
  const title = (
    <a href={linkHere({ row: call.id })}>
      <ToolName of={call} />
    </a>
  );
  return (
    <Item title={title} badges={call.class && <Badge code={call.class} />} about={about}>
      {call.reason && <blockquote class="prose">{call.reason}</blockquote>}
      {call.erased ? (
        <p class="muted">What it would do was erased, so it can only be denied.</p>
      ) : (
        <Unfolding.Provider value={[isWhole, setIsWhole]}>
          <Await loaded={shown}>
            {(row) => <Arguments value={row.arguments ?? {}} isCommand={call.is_command} />}
          </Await>
        </Unfolding.Provider>
      )}
      {isFolded && mayAnswer && (
        <div class="buttons">
          <Button onClick={() => setIsWhole(true)}>Show all of it, to approve it</Button>
        </div>
      )}
      <Facts
        of={{
          "Held by": call.rules.length > 0 ? <b>{call.rules.join(", ")}</b> : "the approval settings",
          Why: call.rules.length > 0 && call.message && <span class="prose">{call.message}</span>,
          Folder: call.folder && <Path path={call.folder} />,
          Project: call.project_id,
          Organization: call.organization_id,
          User: call.user,
          Undoes: call.undoes && <a href={linkHere({ row: call.undoes })}>{call.undoes}</a>,
          Run: call.run_id && may.read_facts && <a href={link("runs", { id: call.run_id })}>{call.run_id}</a>,
        }}
      />
      {mayAnswer && <Answers call={call} isShown={!call.erased && !!shown.data && !isFolded} />}
    </Item>
  );
}

function Arguments({ value, isCommand }: { value: unknown; isCommand: boolean }) {
  const { command, ...rest } = value as Record<string, unknown>;
  if (!isCommand || typeof command !== "string") return <Json value={value} />;
  return (
    <>
      <Command line={command} />
      {Object.keys(rest).length > 0 && <Json value={rest} />}
    </>
  );
}

function Answers({ call, isShown }: { call: Approval; isShown: boolean }) {
  const action = useAction();
  const isOwn = useCaller().name === call.principal;
  const { draft, change, discard } = draftOf(call.id);
  const reason = draft?.reason ?? "";
  const answer = (approve: boolean) =>
    action.run(async () => {
      const route = approve ? "/approvals/{id}/approve" : "/approvals/{id}/deny";
      await api.post(route, { path: { id: call.id }, body: { reason } });
      discard();
      return approve ? "Approved." : "Denied.";
    });
  return (
    <>
      {isOwn && (
        <p class="muted">
          This is your own call. {call.undoes && <a href={undoLink(call)}>Its undo says how to finish.</a>}{" "}
          Another reviewer can approve it here, and the owner with{" "}
          <code>deedlog approvals approve {call.id}</code>
        </p>
      )}
      <div class="buttons">
        <input
          class="grows"
          aria-label="Reason"
          placeholder="Reason (optional)"
          value={reason}
          onInput={(event) => change({ reason: event.currentTarget.value })}
        />
        <Button icon={X} disabled={action.busy} onClick={() => answer(false)}>
          Deny
        </Button>
        {!isOwn && isShown && (
          <Button icon={Check} kind="primary" disabled={action.busy} onClick={() => answer(true)}>
            Approve
          </Button>
        )}
      </div>
      <Problem text={action.error} />
    </>
  );
}
