// Picks the time that Activity shows: an age, a day or a range, in the browser's zone.
import { useState } from "preact/hooks";
import type { Filter } from "../../api/types";
import { Button, Form, Select } from "../../ui/controls";
import { Problem } from "../../ui/states";

const AGES = {
  "15m": "Last 15 minutes",
  "1h": "Last hour",
  "24h": "Last 24 hours",
  "7d": "Last 7 days",
  "30d": "Last 30 days",
};
const DAYS_AGO = { today: 0, yesterday: 1 };
const RANGE = "range";

type Period = Pick<Filter, "start_time" | "end_time">;

function midnight(day: Date, daysLater: number): Date {
  return new Date(day.getFullYear(), day.getMonth(), day.getDate() + daysLater);
}

const between = (start: Date, end: Date): Period => ({
  start_time: start.toISOString(),
  end_time: end.toISOString(),
});

function periodOf(choice: string): Period {
  const daysAgo = DAYS_AGO[choice as keyof typeof DAYS_AGO];
  if (daysAgo === undefined) return { start_time: choice, end_time: "" };
  return between(midnight(new Date(), -daysAgo), midnight(new Date(), 1 - daysAgo));
}

/** The choice in the list that a filter's times are, if they are one. */
export function choiceOf({ start_time = "", end_time = "" }: Period): string | undefined {
  return ["", ...Object.keys({ ...AGES, ...DAYS_AGO })].find((choice) => {
    const period = periodOf(choice);
    return period.start_time === start_time && period.end_time === end_time;
  });
}

/** Where the keyboard goes on from, once what picked a time is gone. */
export const focusPeriod = () => document.querySelector<HTMLElement>("select[aria-label=Time]")?.focus();

type Props = { period: Period; onChange: (period: Period) => void };

export function PeriodPicker({ period, onChange }: Props) {
  const [isAsking, setIsAsking] = useState(false);
  const choice = choiceOf(period);
  const choices = {
    "": "Any time",
    ...AGES,
    today: "Today",
    yesterday: "Yesterday",
    [RANGE]: "A day or a range…",
  };
  const choose = (choice: string) => {
    setIsAsking(choice === RANGE);
    if (choice !== RANGE) onChange(periodOf(choice));
  };
  const pick = (period: Period) => {
    setIsAsking(false);
    onChange(period);
    focusPeriod();
  };
  return (
    <>
      <Select
        label="Time"
        value={isAsking ? RANGE : (choice ?? "As picked")}
        options={choices}
        onChange={choose}
      />
      {isAsking && <RangeForm onChange={pick} />}
    </>
  );
}

function RangeForm({ onChange }: Pick<Props, "onChange">) {
  const [problem, setProblem] = useState("");
  function submit(field: (name: string) => string) {
    const start = new Date(`${field("first")}T${field("from") || "00:00"}`);
    const last = field("last") || field("first");
    const end = field("until")
      ? new Date(`${last}T${field("until")}`)
      : midnight(new Date(`${last}T12:00`), 1);
    if (start < end) onChange(between(start, end));
    else setProblem("The range must end after it begins.");
  }
  return (
    <Form class="ask fields" onSubmit={submit}>
      <label>
        First day <input name="first" type="date" required />
      </label>
      <label>
        From (optional) <input name="from" type="time" />
      </label>
      <label>
        Last day (optional) <input name="last" type="date" />
      </label>
      <label>
        Until (optional) <input name="until" type="time" />
      </label>
      <Button kind="primary">Show</Button>
      <Problem text={problem} />
    </Form>
  );
}
