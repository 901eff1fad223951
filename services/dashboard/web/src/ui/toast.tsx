import { signal } from "@preact/signals";
import { toast } from "../state/use-action";

export const openDrawers = signal(0);

/** A drawer covers the page, and so has the toast while it is open. */
export function Toast({ inDrawer = false }: { inDrawer?: boolean }) {
  const isHere = inDrawer === openDrawers.value > 0;
  return <output class="toast">{isHere && toast.value}</output>;
}
