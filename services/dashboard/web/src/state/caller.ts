import { createContext } from "preact";
import { useContext } from "preact/hooks";
import type { Caller } from "../api/types";
import { follows } from "./node";

export const CallerContext = createContext<Caller | undefined>(undefined);

export function useCaller(): Caller {
  const caller = useContext(CallerContext);
  if (!caller) throw new Error("a view is shown only after signing in");
  return caller;
}

/** What the caller may change, by way of this node. */
export function useMayChange() {
  const { may } = useCaller();
  const leads = !follows.value;
  return {
    review: leads && may.review,
    undo: leads && may.call_tools,
    administer: leads && may.administer,
  };
}
