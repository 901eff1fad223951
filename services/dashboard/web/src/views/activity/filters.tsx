import { ListFilter, X } from "lucide-preact";
import { useState } from "preact/hooks";
import type { Filter } from "../../api/types";
import { time, words } from "../../format";
import { useCaller } from "../../state/caller";
import { go, link, linkHere, type Params } from "../../state/route";
import { Button, Form, SearchBox, Select } from "../../ui/controls";
import { choiceOf, PeriodPicker } from "./period";

export const INTENTS = ["read", "write", "destructive"];
export const STATUSES = ["success", "running", "held", "blocked", "error", "timeout", "cancelled", "unknown"];
const TYPES = ["tool_call", "internal_tool_call", "memory"];
const SOURCES = ["hook", "gateway", "transcript", "otlp"];

/** Filters that are typed, or set by a click on what they name, and how each reads. */
const TYPED = {
  file: "File",
  server: "Server",
  tool: "Tool",
  agent: "Agent",
  run_id: "Run",
  project: "Project",
  organization: "Organization",
  user: "User",
  key: "Key",
  approver: "Approver",
  code: "Refusal code",
};
const CHIPS = { ...TYPED, grep: "Text", start_time: "From", end_time: "Until" };
const NAMES = ["intent_type", "status", "type", "source", ...Object.keys(CHIPS)];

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
  const [showsMore, setShowsMore] = useState(false);
  const set = (name: keyof Filter) => (value: string) => go(narrowed({ [name]: value }));
  const select = (label: string, name: keyof Filter, codes: string[]) => (
    <Select
      label={label}
      value={filter[name]}
      options={choices(`Any ${label.toLowerCase()}`, codes)}
      onChange={set(name)}
    />
  );
  return (
    <div class="filters">
      {may.search && (
        <SearchBox label="Filter by text" icon={ListFilter} value={filter.grep} onSearch={set("grep")} />
      )}
      {select("Intent", "intent_type", INTENTS)}
      {select("Status", "status", STATUSES)}
      {select("Type", "type", TYPES)}
      {select("Source", "source", SOURCES)}
      <PeriodPicker period={filter} onChange={(period) => go(narrowed(period))} />
      <Button onClick={() => setShowsMore(!showsMore)}>More filters</Button>
      {showsMore && <TypedFilters filter={filter} onDone={() => setShowsMore(false)} />}
      <Chips filter={filter} />
      {Object.keys(filter).length > 0 && <a href={link("activity")}>Clear</a>}
    </div>
  );
}

function TypedFilters({ filter, onDone }: { filter: Filter; onDone: () => void }) {
  const { may } = useCaller();
  const names = (Object.keys(TYPED) as (keyof typeof TYPED)[]).filter(
    (name) => name !== "file" || may.search,
  );
  function submit(field: (name: string) => string) {
    go(narrowed(Object.fromEntries(names.map((name) => [name, field(name)]))));
    onDone();
  }
  return (
    <Form class="ask fields" onSubmit={submit}>
      {names.map((name) => (
        <label key={name}>
          {TYPED[name]}
          <input name={name} defaultValue={filter[name] ?? ""} spellcheck={false} />
        </label>
      ))}
      <Button kind="primary">Apply filters</Button>
    </Form>
  );
}

function Chips({ filter }: { filter: Filter }) {
  const isTime = (name: string) => name.endsWith("_time");
  const isListed = choiceOf(filter) !== undefined;
  const hasBox = useCaller().may.search;
  const names = (Object.keys(CHIPS) as (keyof typeof CHIPS)[]).filter(
    (name) => filter[name] && !(isTime(name) && isListed) && !(name === "grep" && hasBox),
  );
  return names.map((name) => (
    <a key={name} class="chip" href={narrowed({ [name]: "" })} title="Remove this filter">
      <span>{CHIPS[name]}</span>
      <bdi>{isTime(name) ? time(filter[name] ?? "", true) : filter[name]}</bdi>
      <X size={13} />
    </a>
  ));
}
