// The form for a memory's new text. What is typed lives in a draft, so nothing that closes the form loses it.

import { useEffect } from "preact/hooks";
import type { Memory } from "../../api/types";
import { unhidden } from "../../hidden";
import { draftOf } from "../../state/drafts";
import { Ask, Button } from "../../ui/controls";
import { Notice } from "../../ui/states";
import { hasMadeTitle } from "./parts";

export type Edit = { title: string; canonical_text: string; reason: string };

type Props = {
  memory: Memory;
  verb: string;
  save: (edit: Edit) => Promise<string>;
};

export const beginEdit = (memory: Memory) => draftOf(memory.id).change({ revision: memory.revision });

export const isEditing = (memory: Memory) => draftOf(memory.id).draft !== undefined;

export function Editor({ memory, verb, save }: Props) {
  const { draft = {}, change, discard } = draftOf(memory.id);
  const isOvertaken = draft.revision !== memory.revision;
  const text = draft.text ?? unhidden(memory.canonical_text ?? "");
  const isMade = hasMadeTitle(memory.title, memory.canonical_text);
  // With no title given, one that was made from the old text is made from the new.
  const edit = { title: draft.title ?? "", canonical_text: text, reason: draft.reason ?? "" };
  return (
    <Ask verb={verb} disabled={isOvertaken} work={() => save(edit)} onClose={discard}>
      <label>
        Text
        <textarea
          rows={4}
          value={text}
          onInput={(event) => change({ text: event.currentTarget.value })}
          required
        />
      </label>
      <label>
        Title
        <input
          value={draft.title ?? (isMade ? "" : unhidden(memory.title ?? ""))}
          placeholder={isMade ? "The start of the text" : ""}
          required={!isMade}
          onInput={(event) => change({ title: event.currentTarget.value })}
        />
      </label>
      <label>
        Reason (optional)
        <input value={edit.reason} onInput={(event) => change({ reason: event.currentTarget.value })} />
      </label>
      {isOvertaken && (
        <Notice tone="amber">
          <p>It has changed while you typed. By {memory.author}, it now says:</p>
          <blockquote class="prose">{memory.canonical_text}</blockquote>
          <div class="buttons">
            <Button onClick={() => change({ revision: memory.revision })}>Go on with my text</Button>
          </div>
        </Notice>
      )}
    </Ask>
  );
}

/** What was typed for a memory that can no longer take it. An erasure takes that too, since it began as a copy. */
export function Unsaved({ id, isErased }: { id: string; isErased?: boolean }) {
  const { draft, discard } = draftOf(id);
  useEffect(() => {
    if (isErased && draft) discard();
  }, [isErased]);
  if (!draft?.text || isErased) return null;
  return (
    <Notice tone="amber">
      <p>What you typed was not saved:</p>
      <blockquote class="prose">{draft.text}</blockquote>
      <div class="buttons">
        <Button onClick={discard}>Discard it</Button>
      </div>
    </Notice>
  );
}
