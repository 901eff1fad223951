import type { Decision, Memory } from "../../api/types";
import { words } from "../../format";

const OUTCOMES: Record<string, string> = {
  committed: "Saved. Agents recall it from now on.",
  confirmation_required: "It waits in the inbox for confirmation.",
  review_required: "It waits in the inbox for review.",
  rejected: "Rejected.",
  undone: "Undone.",
  forgotten: "Forgotten. No agent sees it again.",
};

/** What a command came to, for a person. A refusal by policy is thrown. */
export function outcome({ status, reasons }: Decision): string {
  if (status === "rejected" && !reasons.includes("declined"))
    throw new Error(`Refused: ${reasons.map(words).join(", ")}.`);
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

export function TextField({ memory }: { memory: Memory }) {
  return (
    <label>
      Text
      <textarea name="text" rows={4} defaultValue={memory.canonical_text ?? ""} required />
    </label>
  );
}
