import { createContext } from "preact";
import { useContext } from "preact/hooks";
import type { Caller } from "../api/types";

export const CallerContext = createContext<Caller | undefined>(undefined);

export function useCaller(): Caller {
  const caller = useContext(CallerContext);
  if (!caller) throw new Error("a view is shown only after signing in");
  return caller;
}
