// The preview of an undo or a redo, and its outcome. What is applied is the plan that is shown, or nothing.
import { Redo2, RefreshCw, Undo2 } from "lucide-preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { api, isConflict, messageOf } from "../../api/client";
import type { Plan, Run } from "../../api/types";
import { counted, sentence } from "../../format";
import { useMayChange } from "../../state/caller";
import { never } from "../../state/node";
import { go, route } from "../../state/route";
import { useAction } from "../../state/use-action";
import { nextOffset, usePages } from "../../state/use-pages";
import { Button } from "../../ui/controls";
import { Drawer } from "../../ui/drawer";
import { Await, Notice, Problem } from "../../ui/states";
import { PlanParts } from "./plan";
import { planLink, type Scope } from "./undo-links";

/** The reasons for leaving a file alone that force overrules. */
const FORCEABLE = ["changed_since", "moved_in", "outcome_unknown"];
/** How long a plan is on the screen before it can be applied, so that no click meant for the last one hits it. */
const SEEN_AFTER_MS = 400;

/** The plan that the URL names, if it names one. */
export function OpenPlan({ run }: { run: Run }) {
  const { plan, turn, call, file } = route.value.params;
  const scope = { turn: turn ? Number(turn) : undefined, call_id: call, file };
  return plan ? (
    <Preview key={JSON.stringify([plan, scope])} run={run} scope={scope} redo={plan === "redo"} />
  ) : null;
}

function titleOf(verb: string, { turn, call_id, file }: Scope): string {
  const part = call_id ? "one call" : turn && `turn ${turn}`;
  const name = file?.slice(file.lastIndexOf("/") + 1);
  return `${verb} ${name ? [name, part].filter(Boolean).join(" in ") : part || "the whole run"}`;
}

function useIsSeen(digest?: string | null): boolean {
  const [seen, setSeen] = useState<string | null>();
  useEffect(() => {
    const timer = setTimeout(() => setSeen(digest), SEEN_AFTER_MS);
    return () => clearTimeout(timer);
  }, [digest]);
  return !!digest && seen === digest;
}

/** An erasure has the plan loaded again unasked, and it may then be another. */
function useIsReplaced(question: unknown, digest?: string | null): boolean {
  const asked = JSON.stringify(question);
  const first = useRef({ asked, digest });
  if (first.current.asked !== asked || !first.current.digest) first.current = { asked, digest };
  return !!digest && digest !== first.current.digest;
}

function Preview({ run, scope, redo }: { run: Run; scope: Scope; redo: boolean }) {
  const mayApply = useMayChange().undo;
  const [force, setForce] = useState(false);
  const [round, setRound] = useState<{ number: number; refusal?: string; outcome?: Plan }>({ number: 0 });
  const planAgain = (refusal?: string) => setRound({ number: round.number + 1, refusal });
  const asked = { run_id: run.id, ...scope, redo, force };
  // A plan may ask servers how things stand, and is then recorded, so it is made again only on request.
  const pages = usePages(
    [asked, round.number],
    async (files_offset: number | undefined, signal) => {
      const plan = await api.get("/undo", {
        query: { ...asked, files_offset, record_only: !mayApply },
        signal,
      });
      return { ...plan, next: nextOffset(files_offset ?? 0, plan.files, plan.total_files) };
    },
    never,
  );
  const plan = pages.data && { ...pages.data[0], files: pages.data.flatMap((page) => page.files) };
  const isSeen = useIsSeen(plan?.digest);
  const isReplaced = useIsReplaced([asked, round.number], plan?.digest) && !round.outcome;
  const action = useAction();
  const verb = redo ? "redo" : "undo";
  const steps = plan?.steps.filter((step) => step.undoable) ?? [];
  const held = steps.filter((step) => step.status === "held");
  const approve = held.some((step) => step.may_approve);

  async function apply() {
    try {
      const outcome = await api.post("/undo", { body: { ...asked, plan: plan?.digest ?? "", approve } });
      setRound({ number: round.number, outcome });
      return summaryOf(outcome, `${verb}ne`);
    } catch (error) {
      if (!isConflict(error)) throw error;
      planAgain(messageOf(error));
    }
  }

  const mayForce = force || plan?.files.some((file) => FORCEABLE.includes(file.reason ?? ""));
  const label = approve
    ? `Approve and apply the ${verb}`
    : held.length > 0
      ? "Apply, and ask for approval"
      : `Apply the ${verb}`;
  const isOpen = mayApply && !round.outcome && !isReplaced;
  const footer = (
    <>
      <Problem text={action.error} />
      <Problem
        text={isReplaced ? "This is no longer the plan that you opened. To apply it, plan again." : ""}
      />
      {isOpen && mayForce && (
        <label class="check">
          <input type="checkbox" checked={force} onChange={() => setForce(!force)} /> Force the files that are
          left alone, and drop what was put there since (--force)
        </label>
      )}
      <div class="buttons apart">
        <Button icon={RefreshCw} disabled={action.busy} onClick={() => planAgain()}>
          Plan again
        </Button>
        {isOpen && steps.length > 0 && (
          <Button
            icon={redo ? Redo2 : Undo2}
            kind="danger"
            disabled={action.busy || !isSeen}
            onClick={() => action.run(apply)}
          >
            {action.busy ? "Working…" : label}
          </Button>
        )}
      </div>
    </>
  );
  return (
    <Drawer
      title={titleOf(redo ? "Redo" : "Undo", scope)}
      footer={footer}
      onClose={() => go(planLink("", {}))}
    >
      <Problem text={round.refusal && `${sentence(round.refusal)} This is the plan as it is now.`} />
      {round.outcome ? (
        <>
          <Notice tone="blue">This is the plan that was applied, with how each part of it ended.</Notice>
          <PlanParts plan={round.outcome} folder={run.folder} />
        </>
      ) : (
        <Await loaded={{ data: plan, error: pages.error }}>
          {(plan) => (
            <>
              <p>
                {steps.length === 0
                  ? `There is nothing here that can be ${verb}ne now.`
                  : `This would ${verb} ${counted(steps.length, "step")}. Nothing has been changed yet.`}
              </p>
              <PlanParts plan={plan} folder={run.folder} more={pages.more} />
              {run.updated_seq > plan.as_of_seq && (
                <Notice tone="amber">The run has gone on since this plan was made.</Notice>
              )}
            </>
          )}
        </Await>
      )}
    </Drawer>
  );
}

function summaryOf({ steps }: Plan, done: string): string {
  const having = (...statuses: string[]) => steps.filter(({ status }) => statuses.includes(status));
  const held = having("held", "waiting").length;
  const stuck = having("failed", "blocked");
  const partly = stuck.filter((step) => step.undoable && step.store).length;
  const left = stuck.length - partly;
  return [
    `${counted(having(done).filter((step) => step.undoable).length, "step")} ${done}.`,
    partly > 0 && `${partly} partly ${done}.`,
    held > 0 && `${held} waiting.`,
    left > 0 && `${left} could not be.`,
  ]
    .filter(Boolean)
    .join(" ");
}
