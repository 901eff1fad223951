import {
  Activity,
  Brain,
  Inbox,
  type LucideIcon,
  Scale,
  Search,
  ShieldCheck,
  Waypoints,
} from "lucide-preact";
import type { FunctionComponent } from "preact";
import type { Caller } from "../api/types";
import { ActivityView } from "../views/activity";
import { InboxView } from "../views/inbox";
import { IntegrityView } from "../views/integrity";
import { MemoryView } from "../views/memory";
import { RulesView } from "../views/rules";
import { RunsView } from "../views/runs";
import { SearchView } from "../views/search";

export type View = { name: string; title: string; icon: LucideIcon; body: FunctionComponent };

/** It is reached by the search box, and has no link. */
export const SEARCH: View = { name: "search", title: "Search", icon: Search, body: SearchView };

/** The views that a role has any use for. */
export function viewsOf({ may }: Caller): View[] {
  return [
    { name: "activity", title: "Activity", icon: Activity, body: ActivityView },
    may.read_facts && { name: "runs", title: "Runs", icon: Waypoints, body: RunsView },
    may.review && { name: "inbox", title: "Inbox", icon: Inbox, body: InboxView },
    may.review && { name: "memory", title: "Memory", icon: Brain, body: MemoryView },
    may.administer && { name: "rules", title: "Rules", icon: Scale, body: RulesView },
    { name: "integrity", title: "Integrity", icon: ShieldCheck, body: IntegrityView },
  ].filter((view) => view !== false);
}
