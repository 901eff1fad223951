// What a person can do to a memory. The node says what is possible, and all that each would come to.
import { EyeOff, Pencil, Undo2 } from "lucide-preact";
import { useState } from "preact/hooks";
import { api } from "../../api/client";
import type { Memory, MemoryUndo } from "../../api/types";
import { words } from "../../format";
import { useMayChange } from "../../state/caller";
import { link } from "../../state/route";
import { Ask, Button } from "../../ui/controls";
import { WordDiff } from "../../ui/text";
import { beginEdit, type Edit, Editor, isEditing, Unsaved } from "./editor";
import { Other, outcome, Retitled } from "./parts";

const FATES: Record<string, string> = {
  active: "This comes back",
  superseded: "This is superseded",
  undone: "This is retired",
};

/** What an undo does to the memory itself, as its button says it. */
function verbOf(memory: Memory, undo: MemoryUndo): string {
  const status = undo.leaves[0]?.status ?? "";
  if (status === "undone") return "Retire";
  if (memory.status !== "active") return status === "active" ? "Restore" : `Restore as ${words(status)}`;
  return status === "active" ? "Go back to the text before" : `Make it ${words(status)} again`;
}

export function Changes({ memory }: { memory: Memory }) {
  const { choices, id: memory_id, revision } = memory;
  // The revision is that which the person had before them.
  const [forgetting, setForgetting] = useState<number>();
  const [reason, setReason] = useState("");
  if (!useMayChange().review || !choices) return null;
  if (memory.status.startsWith("pending")) return <a href={link("inbox")}>Answer it in the inbox</a>;

  const isErased = memory.canonical_text == null;
  const mayCorrect = choices.may_correct && !isErased;
  if (mayCorrect && isEditing(memory)) {
    const correct = async (edit: Edit) =>
      outcome(
        await api.post("/memory/correct", { body: { memory_id, expected_revision: revision, ...edit } }),
      );
    return <Editor memory={memory} verb="Save correction" save={correct} />;
  }
  if (forgetting === revision) {
    const forget = async () =>
      outcome(
        await api.post("/memory/forget", {
          body: { memory_id, expected_revision: revision, reason },
        }),
      );
    return (
      <Ask verb="Forget it" danger work={forget} onClose={() => setForgetting(undefined)}>
        <p>No agent will see this memory again. You can restore it until it is erased.</p>
        <label>
          Reason (optional)
          <input value={reason} onInput={(event) => setReason(event.currentTarget.value)} />
        </label>
      </Ask>
    );
  }
  // The last change of a retired memory cannot be undone, so its newest text stands in.
  const undo = choices.undos.find((undo) => undo.to_revision == null || memory.status === "undone");
  return (
    <>
      <Unsaved id={memory_id} isErased={isErased} />
      <div class="buttons">
        {mayCorrect && (
          <Button icon={Pencil} onClick={() => beginEdit(memory)}>
            Correct
          </Button>
        )}
        {choices.may_forget && !isErased && (
          <Button icon={EyeOff} onClick={() => setForgetting(revision)}>
            Forget
          </Button>
        )}
        {undo && <Undo key={undo.digest} memory={memory} undo={undo} label={verbOf(memory, undo)} />}
      </div>
    </>
  );
}

/** Give it the undo's digest as its key, so that it closes when the undo becomes another. */
export function Undo({ memory, undo, label }: { memory: Memory; undo: MemoryUndo; label: string }) {
  const [isAsking, setIsAsking] = useState(false);
  const [own, ...others] = undo.leaves;
  if (!isAsking) {
    return (
      <Button icon={Undo2} onClick={() => setIsAsking(true)}>
        {label}
      </Button>
    );
  }
  const body = { memory_id: memory.id, to_revision: undo.to_revision, digest: undo.digest };
  const apply = async () => outcome(await api.post("/memory/undo", { body }));
  const waits = undo.contradicts.length > 0;
  return (
    <Ask
      verb={waits ? "Send it to the inbox" : `Yes, ${label.toLowerCase()}`}
      work={apply}
      onClose={() => setIsAsking(false)}
    >
      {own?.status === "active" ? (
        <>
          <p>Agents will recall this:</p>
          <WordDiff before={memory.canonical_text ?? ""} after={own.canonical_text ?? ""} />
          <Retitled before={memory.title} after={own.title} />
        </>
      ) : (
        <p>Agents will not recall this memory. You can restore it.</p>
      )}
      {waits && <p>That contradicts what is active now, so it first waits in the inbox for confirmation.</p>}
      {waits
        ? undo.contradicts.map((other) => <Other key={other.id} memory={other} fate="It contradicts this" />)
        : others.map((other) => (
            <Other key={other.id} memory={other} fate={FATES[other.status] ?? words(other.status)} />
          ))}
    </Ask>
  );
}
