import { Activity, Brain, Inbox, type LucideIcon, ShieldCheck, Waypoints } from "lucide-preact";
import type { FunctionComponent } from "preact";
import type { Caller } from "../api/types";
import { ActivityView } from "../views/activity";
import { InboxView } from "../views/inbox";
import { IntegrityView } from "../views/integrity";
import { MemoryView } from "../views/memory";
import { RunsView } from "../views/runs";

export type View = { name: string; title: string; icon: LucideIcon; body: FunctionComponent };

/** The views that a role has any use for. */
export function viewsOf({ may }: Caller): View[] {
  return [
    { name: "activity", title: "Activity", icon: Activity, body: ActivityView },
    may.review && { name: "inbox", title: "Inbox", icon: Inbox, body: InboxView },
    may.review && { name: "memory", title: "Memory", icon: Brain, body: MemoryView },
    may.read_facts && { name: "runs", title: "Runs", icon: Waypoints, body: RunsView },
    { name: "integrity", title: "Integrity", icon: ShieldCheck, body: IntegrityView },
  ].filter((view) => view !== false);
}
