import { words } from "../format";

const TONES = {
  green: ["success", "active", "approved", "ready", "ok", "pinned", "leader", "created", "allow"],
  red: ["error", "destructive", "failed", "denied", "rejected", "changed", "deleted", "deny"],
  amber: [
    "write",
    "held",
    "waiting",
    "partial",
    "started",
    "pending_confirmation",
    "pending_review",
    "new",
    "hold",
  ],
  blue: ["read", "running", "undone", "redone", "follower", "moved"],
  violet: ["blocked"],
  orange: ["timeout"],
};

/** The colour that a status or an intent has wherever it is shown. */
export const toneOf = (code: string) =>
  Object.entries(TONES).find(([, codes]) => codes.includes(code))?.[0] ?? "grey";

export function Badge({ code, label }: { code: string; label?: string }) {
  return (
    <span class="badge" data-tone={toneOf(code)}>
      {label ?? words(code)}
    </span>
  );
}

export function Dot({ code, label }: { code: string; label?: string }) {
  return (
    <span class="dotted" data-tone={toneOf(code)}>
      {label ?? words(code)}
    </span>
  );
}
