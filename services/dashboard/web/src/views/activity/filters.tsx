import { X } from "lucide-preact";
import type { Filter } from "../../api/types";
import { time, words } from "../../format";
import { useCaller } from "../../state/caller";
import { go, link, linkHere, type Params } from "../../state/route";
import { SearchBox, Select } from "../../ui/controls";

export const INTENTS = ["read", "write", "destructive"];
export const STATUSES = ["success", "running", "held", "blocked", "error", "timeout", "cancelled", "unknown"];
const TYPES = ["tool_call", "internal_tool_call", "memory"];
const AGES = {
  "15m": "Last 15 minutes",
  "1h": "Last hour",
  "24h": "Last day",
  "7d": "Last week",
  "30d": "Last 30 days",
};

/** Filters that are set by a click on what they name, and how each reads. */
const CHIPS = {
  server: "server",
  tool: "tool",
  agent: "agent",
  run_id: "run",
  start_time: "from",
  end_time: "until",
};
const NAMES = ["grep", "intent_type", "status", "type", ...Object.keys(CHIPS)];

export const filterIn = (params: Params): Filter =>
  Object.fromEntries(NAMES.filter((name) => params[name]).map((name) => [name, params[name]]));

/** The first page, with these filters changed. */
export const narrowed = (changes: Filter) => linkHere({ ...changes, cursor: "" });

const choices = (any: string, codes: string[]) => ({
  "": any,
  ...Object.fromEntries(codes.map((code) => [code, words(code)])),
});

export function Filters({ filter }: { filter: Filter }) {
  const { may } = useCaller();
  const set = (name: keyof Filter) => (value: string) => go(narrowed({ [name]: value }));
  const age = Object.keys(AGES).find((age) => age === filter.start_time);
  const chips = (Object.keys(CHIPS) as (keyof typeof CHIPS)[]).flatMap((name) => {
    const value = filter[name];
    if (!value || (name === "start_time" && age)) return [];
    return { name, text: name.endsWith("_time") ? time(value, true) : value };
  });
  return (
    <div class="filters">
      {(may.read_content || !may.read_facts) && (
        <SearchBox label="Search arguments and results" value={filter.grep} onSearch={set("grep")} />
      )}
      <Select
        label="Intent"
        value={filter.intent_type}
        options={choices("Any intent", INTENTS)}
        onChange={set("intent_type")}
      />
      <Select
        label="Status"
        value={filter.status}
        options={choices("Any status", STATUSES)}
        onChange={set("status")}
      />
      <Select label="Type" value={filter.type} options={choices("Any type", TYPES)} onChange={set("type")} />
      <Select
        label="Time"
        value={age}
        options={{ "": "Any time", ...AGES }}
        onChange={(start_time) => go(narrowed({ start_time, end_time: "" }))}
      />
      {chips.map(({ name, text }) => (
        <a key={name} class="chip" href={narrowed({ [name]: "" })} title="Remove this filter">
          <span class="muted">{CHIPS[name]}</span>
          <bdi>{text}</bdi>
          <X size={13} />
        </a>
      ))}
      {Object.keys(filter).length > 0 && <a href={link("activity")}>Clear</a>}
    </div>
  );
}
