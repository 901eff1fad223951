import { Check, Pencil, X } from "lucide-preact";
import { useState } from "preact/hooks";
import { api } from "../../api/client";
import type { Memory } from "../../api/types";
import { words } from "../../format";
import { actions } from "../../state/node";
import { link } from "../../state/route";
import { useAction } from "../../state/use-action";
import { useLoad } from "../../state/use-load";
import { Badge } from "../../ui/badge";
import { Ask, Button } from "../../ui/controls";
import { Problem } from "../../ui/states";
import { Time, WordDiff } from "../../ui/text";
import { Labels, outcome, TextField } from "../memory/parts";
import { Item } from "./item";

export function WaitingMemory({ memory }: { memory: Memory }) {
  const action = useAction();
  const [editing, setEditing] = useState(false);
  const rivals = memory.corrects ? [memory.corrects] : (memory.contradicts ?? []);
  const confirm = async (body: { action: string; keep_both?: boolean; canonical_text?: string }) =>
    outcome(await api.post("/memory/confirm", { body: { confirmation_id: memory.id, ...body } }));
  const answer = (body: Parameters<typeof confirm>[0]) => ({
    disabled: action.busy,
    onClick: () => action.run(() => confirm(body)),
  });
  const about = (
    <>
      <bdi>{memory.author}</bdi> at <Time at={memory.created_at} />
    </>
  );
  const title = <a href={link("memory", { id: memory.id })}>{memory.title ?? "(erased)"}</a>;
  return (
    <Item title={title} badges={<Badge code={memory.status} />} about={about}>
      <p class="prose">{memory.canonical_text}</p>
      <Labels memory={memory} />
      {rivals.map((id) => (
        <Rival key={id} id={id} of={memory} />
      ))}
      {editing ? (
        <Ask
          verb="Save and accept"
          work={(field) => confirm({ action: "edit", canonical_text: field("text") })}
          onClose={() => setEditing(false)}
        >
          <TextField memory={memory} />
        </Ask>
      ) : (
        <div class="buttons">
          <Why id={memory.id} />
          <Button icon={X} {...answer({ action: "reject" })}>
            Reject
          </Button>
          <Button icon={Pencil} onClick={() => setEditing(true)}>
            Edit
          </Button>
          {memory.contradicts && (
            <Button {...answer({ action: "confirm", keep_both: true })}>Keep both</Button>
          )}
          <Button icon={Check} kind="primary" {...answer({ action: "confirm" })}>
            Accept
          </Button>
        </div>
      )}
      <Problem text={action.error} />
    </Item>
  );
}

const useAudit = (id: string) =>
  useLoad(id, (signal) => api.get("/memory/{id}", { path: { id }, signal }), actions).data;

function Why({ id }: { id: string }) {
  const reasons = useAudit(id)?.events.flatMap((event) => event.reasons) ?? [];
  return <span class="muted grows">{reasons.map(words).join(", ")}</span>;
}

function Rival({ id, of }: { id: string; of: Memory }) {
  const before = useAudit(id)?.memory?.canonical_text;
  if (!before) return null;
  return (
    <blockquote>
      <a href={link("memory", { id })}>It would replace</a>
      <WordDiff before={before} after={of.canonical_text ?? ""} />
    </blockquote>
  );
}
