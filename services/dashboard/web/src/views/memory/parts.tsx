import type { Affected, Decision, Memory } from "../../api/types";
import { words } from "../../format";
import { link } from "../../state/route";

const MADE_TITLE_CHARS = 80;

const OUTCOMES: Record<string, string> = {
  committed: "Saved. Agents recall it from now on.",
  confirmation_required: "Nothing has changed yet: it waits in the inbox for confirmation.",
  review_required: "Nothing has changed yet: it waits in the inbox for review.",
  rejected: "Rejected.",
  undone: "Done.",
  forgotten: "Forgotten. No agent sees it again.",
};

/** What a command came to, for a person. A refusal by policy is thrown. */
export function outcome({ status, reasons }: Decision): string {
  const isDuplicate = reasons.includes("duplicate_of_existing_memory");
  if (status === "rejected" && isDuplicate) throw new Error("Refused: another memory has this text already.");
  if (status === "rejected" && !reasons.includes("declined"))
    throw new Error(`Refused: ${reasons.map(words).join(", ")}.`);
  if (isDuplicate) return "Another memory has this text already, and stands for both.";
  return OUTCOMES[status] ?? words(status);
}

export function Labels({ memory }: { memory: Memory }) {
  const labels = {
    type: memory.memory_type,
    domain: memory.domain,
    sensitivity: memory.sensitivity,
    project: memory.project,
    user: memory.user,
  };
  return (
    <p class="labels">
      {Object.entries(labels).map(
        ([name, value]) =>
          value &&
          value !== "unknown" && (
            <span key={name} title={name}>
              {name === "type" || name === "sensitivity" ? words(value) : `${name}: ${value}`}
            </span>
          ),
      )}
      <span>confidence {Math.round(memory.confidence * 100)}%</span>
    </p>
  );
}

/** Another memory, and what an action would do to it. */
export function Other({ memory, fate }: { memory: Affected; fate: string }) {
  return (
    <blockquote>
      <p>
        <a href={link("memory", { id: memory.id })}>{fate}</a>{" "}
        <span class="muted">
          by <bdi>{memory.author}</bdi>
        </span>
      </p>
      <p class="prose">{memory.canonical_text ?? <i class="muted">Its text is not shown.</i>}</p>
    </blockquote>
  );
}

type Titles = { before?: string | null; after?: string | null };

export function Retitled({ before, after }: Titles) {
  if (!before || !after || before === after) return null;
  return (
    <p class="prose muted">
      Its title becomes “<bdi>{after}</bdi>”.
    </p>
  );
}

/** Whether its title is only the start of its text, and so follows that. */
export const hasMadeTitle = (title?: string | null, text?: string | null) =>
  title === [...(text?.split(/\r?\n/, 1)[0] ?? "")].slice(0, MADE_TITLE_CHARS).join("");
