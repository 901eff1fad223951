// The node's check of its disk. It goes on behind other views, and a failure outlives the page.
import { computed, signal } from "@preact/signals";
import { messageOf, send } from "../api/client";
import { readEvents } from "../api/events";
import type { Verdict } from "../api/types";
import { stored } from "./stored";

type Progress = { checked: number; total: number; verdict?: Verdict | null };
export type Finding = { at: string; replay: boolean; verdict: Verdict };

const lastFailure = stored("failed-verify");

export const running = signal<Progress & { stop: () => void }>();
export const failure = computed((): Finding | undefined =>
  lastFailure.value ? JSON.parse(lastFailure.value) : undefined,
);
export const passed = signal<Finding>();
/** Why the last one came to no verdict. */
export const problem = signal("");

export async function verify(body: { verifier_key: string; replay: boolean }) {
  const stopper = new AbortController();
  const stop = () => stopper.abort();
  running.value = { checked: 0, total: 0, stop };
  passed.value = undefined;
  problem.value = "";
  try {
    const response = await send("post", "/verify/progress", { body, signal: stopper.signal });
    await readEvents<Progress>(response, (progress) => {
      running.value = { ...progress, stop };
      if (progress.verdict)
        note({ at: new Date().toISOString(), replay: body.replay, verdict: progress.verdict });
    });
  } catch (error) {
    const why = error instanceof TypeError ? "the connection broke" : messageOf(error);
    if (!stopper.signal.aborted) problem.value = `The check did not finish: ${why}`;
  }
  running.value = undefined;
}

function note(finding: Finding) {
  if (!finding.verdict.ok) {
    lastFailure.value = JSON.stringify(finding);
    return;
  }
  passed.value = finding;
  // What only a replay found, only a replay clears.
  if (finding.replay || !failure.peek()?.verdict.replay) lastFailure.value = "";
}
