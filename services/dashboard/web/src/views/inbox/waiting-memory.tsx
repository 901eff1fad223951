import { Check, Pencil, X } from "lucide-preact";
import { api } from "../../api/client";
import type { Memory } from "../../api/types";
import { sentence, words } from "../../format";
import { useMayChange } from "../../state/caller";
import { link } from "../../state/route";
import { useAction } from "../../state/use-action";
import { Badge } from "../../ui/badge";
import { Button } from "../../ui/controls";
import { Problem } from "../../ui/states";
import { Time, WordDiff } from "../../ui/text";
import { beginEdit, Editor, isEditing, Unsaved } from "../memory/editor";
import { hasMadeTitle, Labels, Other, outcome, Retitled } from "../memory/parts";
import { Item } from "./item";

const KINDS: Record<string, string> = {
  artifact: "ingested output",
  correction: "correction",
  open_loop: "open loop",
};

export function WaitingMemory({ memory }: { memory: Memory }) {
  const { choices, kind, source_id } = memory;
  const mayAnswer = useMayChange().review;
  const about = (
    <>
      <bdi>{memory.author}</bdi> at <Time at={memory.updated_at} />
    </>
  );
  const title = <a href={link("memory", { id: memory.id })}>{memory.title ?? "(erased)"}</a>;
  return (
    <Item
      title={title}
      badges={<Badge code={memory.status} label={KINDS[kind] ?? "proposed memory"} />}
      about={about}
    >
      {kind === "artifact" ? <Source memory={memory} /> : <p class="prose">{memory.canonical_text}</p>}
      <Labels memory={memory} />
      {kind !== "artifact" && source_id && (
        <p class="muted">
          It was drawn from <a href={link("memory", { id: source_id })}>an ingested output</a>.
        </p>
      )}
      {choices?.corrects && (
        <blockquote>
          <p>
            <a href={link("memory", { id: choices.corrects.id })}>
              {choices.corrects.status === "active" ? "It would change this" : "It would restore this"}
            </a>{" "}
            <span class="muted">
              by <bdi>{choices.corrects.author}</bdi>
            </span>
          </p>
          <WordDiff before={choices.corrects.canonical_text ?? ""} after={memory.canonical_text ?? ""} />
          {!hasMadeTitle(memory.title, memory.canonical_text) && (
            <Retitled before={choices.corrects.title} after={memory.title} />
          )}
        </blockquote>
      )}
      {choices?.supersedes.map((other) => (
        <Other key={other.id} memory={other} fate="It would supersede this" />
      ))}
      {mayAnswer && <Answers memory={memory} />}
    </Item>
  );
}

function Source({ memory }: { memory: Memory }) {
  return (
    <>
      <p>
        This is an agent's whole output, kept as a source. Accepting it lets agents recall it. Each memory
        that was drawn from it has a card of its own.
      </p>
      <blockquote class="prose muted">{memory.canonical_text}</blockquote>
      <a href={link("memory", { id: memory.id })}>Read all of it</a>
    </>
  );
}

function Answers({ memory }: { memory: Memory }) {
  const action = useAction();
  const { may_accept, may_reject, obstacle, reasons = [], supersedes = [], digest } = memory.choices ?? {};
  // With the digest, what is accepted and what goes are what was on the screen.
  const confirm = async (body: { action: string; keep_both?: boolean }) =>
    outcome(await api.post("/memory/confirm", { body: { confirmation_id: memory.id, digest, ...body } }));
  const answer = (body: Parameters<typeof confirm>[0]) => ({
    disabled: action.busy,
    onClick: () => action.run(() => confirm(body)),
  });
  if (may_accept && isEditing(memory)) {
    return (
      <Editor memory={memory} verb="Save and accept" save={(edit) => confirm({ action: "edit", ...edit })} />
    );
  }
  return (
    <>
      <Unsaved id={memory.id} isErased={memory.canonical_text == null} />
      <div class="buttons">
        <span class="muted grows">{obstacle ? sentence(obstacle) : reasons.map(words).join(", ")}</span>
        {may_reject && (
          <Button icon={X} {...answer({ action: "reject" })}>
            Reject
          </Button>
        )}
        {may_accept && (
          <>
            {memory.kind !== "artifact" && (
              <Button icon={Pencil} onClick={() => beginEdit(memory)}>
                Edit
              </Button>
            )}
            {supersedes.length > 0 && (
              <Button {...answer({ action: "confirm", keep_both: true })}>Keep both</Button>
            )}
            <Button icon={Check} kind="primary" {...answer({ action: "confirm" })}>
              Accept
            </Button>
          </>
        )}
      </div>
      <Problem text={action.error} />
    </>
  );
}
