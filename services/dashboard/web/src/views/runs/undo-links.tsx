// The links that open the preview of an undo or a redo. Each is there only where the record has something for it.
import { Redo2, Undo2 } from "lucide-preact";
import { createContext } from "preact";
import { api } from "../../api/client";
import type { UndoStep } from "../../api/types";
import { useMayChange } from "../../state/caller";
import { linkHere } from "../../state/route";
import { useLoad } from "../../state/use-load";
import { type ButtonProps, LinkButton } from "../../ui/controls";

/** A part of a run. With nothing, it is the whole. */
export type Scope = { turn?: number; call_id?: string; file?: string };

/** What the record says of each of a run's steps, by the id of its row. */
export const StepsContext = createContext(new Map<string, UndoStep>());

export const useSteps = (run_id: string) =>
  useLoad(run_id, async (signal) => {
    const { steps } = await api.get("/undo", { query: { run_id, record_only: true }, signal });
    return new Map(steps.map((step) => [step.id, step]));
  });

export const planLink = (plan: "undo" | "redo" | "", { turn, call_id, file }: Scope) =>
  linkHere({ plan, turn: turn?.toString(), call: call_id, file, row: "" });

type Props = {
  steps: { undoable: boolean; redoable: boolean; status?: string }[];
  /** What is undone, as the link names it. */
  what: string;
  /** For those who cannot see which of many it stands beside. */
  which?: string;
  scope: Scope;
  kind?: ButtonProps["kind"];
};

export function UndoLinks({ steps, what, which, scope, kind = "quiet" }: Props) {
  const mayApply = useMayChange().undo;
  const isWhole = what === "run";
  const isOpen = steps.some((step) => step.undoable);
  // The plan of a run also says why a step cannot be undone.
  const hasPlan = isWhole && (isOpen || steps.some((step) => step.status === "blocked"));
  const look = hasPlan && <LinkButton href={planLink("undo", scope)}>See the undo plan</LinkButton>;
  if (!mayApply) return look;
  return (
    <>
      {steps.some((step) => step.redoable) && (
        <LinkButton
          icon={Redo2}
          kind={isWhole ? undefined : kind}
          label={which && `Redo ${what} ${which}`}
          href={planLink("redo", scope)}
        >
          Redo {what}
        </LinkButton>
      )}
      {!isOpen && look}
      {isOpen && (
        <LinkButton
          icon={Undo2}
          kind={kind}
          label={which && `Undo ${what} ${which}`}
          href={planLink("undo", scope)}
        >
          Undo {what}
        </LinkButton>
      )}
    </>
  );
}
