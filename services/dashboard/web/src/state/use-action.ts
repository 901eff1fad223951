import { signal } from "@preact/signals";
import { useRef, useState } from "preact/hooks";
import { isConflict, messageOf } from "../api/client";
import { acted } from "./node";

const TOAST_MS = 6000;

/** What the last action came to. */
export const toast = signal("");
let fading: number | undefined;

type Action = {
  busy: boolean;
  error: string;
  /** A text that `work` returns says what it changed, and is announced. What it throws is kept in `error`. */
  run: (work: () => Promise<unknown>) => Promise<void>;
};

export function useAction(): Action {
  const [state, setState] = useState({ busy: false, error: "" });
  // The state disables a button only once it is drawn.
  const isRunning = useRef(false);
  async function run(work: () => Promise<unknown>) {
    if (isRunning.current) return;
    isRunning.current = true;
    setState({ busy: true, error: "" });
    try {
      const outcome = await work();
      setState({ busy: false, error: "" });
      if (typeof outcome === "string") announce(outcome);
    } catch (error) {
      setState({ busy: false, error: messageOf(error) });
      if (isConflict(error)) acted();
    }
    isRunning.current = false;
  }
  return { ...state, run };
}

function announce(outcome: string) {
  toast.value = outcome;
  acted();
  clearTimeout(fading);
  fading = setTimeout(() => {
    toast.value = "";
  }, TOAST_MS);
}
