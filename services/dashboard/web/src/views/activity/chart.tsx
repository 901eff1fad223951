import { useState } from "preact/hooks";
import type { Bucket, Count, Histogram } from "../../api/types";
import { count, counted, duration, time } from "../../format";
import { route } from "../../state/route";
import type { Loaded } from "../../state/use-load";
import { Dot, toneOf } from "../../ui/badge";
import { Tabs } from "../../ui/controls";
import { Card } from "../../ui/layout";
import { Await } from "../../ui/states";
import { INTENTS, narrowed, STATUSES } from "./filters";
import { focusPeriod } from "./period";

/** With fewer, a few calls would be drawn as a few huge blocks. */
const MIN_BARS = 30;

export const sumOf = (counts: Count[], name: string) =>
  counts.reduce((sum, each) => sum + (each.name === name ? each.count : 0), 0);

type By = "Intent" | "Status";

/** The parts of some buckets, from the bottom of a bar up. */
function partsOf(buckets: Bucket[], by: By): Count[] {
  const counts = buckets.flatMap((bucket) => (by === "Intent" ? bucket.by_intent : bucket.by_status));
  const parts = (by === "Intent" ? INTENTS : STATUSES).map((name) => ({ name, count: sumOf(counts, name) }));
  const rest =
    buckets.reduce((sum, { total }) => sum + total, 0) - parts.reduce((sum, part) => sum + part.count, 0);
  return [...parts, { name: "undeclared", count: rest }].filter((part) => part.count > 0);
}

/** The next round number whose half is whole. */
function ceiling(n: number): number {
  const step = 2 * 10 ** Math.max(Math.floor(Math.log10(n / 4)), 0);
  return Math.ceil(n / step) * step;
}

export function Chart({ histogram }: { histogram: Loaded<Histogram> }) {
  const [by, setBy] = useState<By>("Intent");
  return (
    <Card
      title="Over time"
      aside={<Tabs label="Colour by" value={by} options={["Intent", "Status"]} onChange={setBy} />}
    >
      <Await loaded={histogram}>{(histogram) => <Bars histogram={histogram} by={by} />}</Await>
    </Card>
  );
}

/** The bars are one stop for Tab, and the arrow keys move among them. */
function moveFocus(event: KeyboardEvent) {
  const bars = [...(event.currentTarget as HTMLElement).querySelectorAll("a")];
  const at = bars.indexOf(event.target as HTMLAnchorElement);
  const to = { ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: bars.length - 1 }[event.key];
  if (to === undefined) return;
  event.preventDefault();
  bars[to]?.focus();
}

function Bars({ histogram, by }: { histogram: Histogram; by: By }) {
  const [pointed, setPointed] = useState<string>();
  const first = histogram.buckets[0];
  if (!first) return null;
  const widthMs = histogram.bucket_seconds * 1000;
  const shifted = (start: string, by: number) => new Date(Date.parse(start) + by * widthMs).toISOString();
  const missing = Math.max(MIN_BARS - histogram.buckets.length, 0);
  const blank = (_: unknown, index: number) => ({
    start: shifted(first.start, index - missing),
    end: shifted(first.start, index - missing + 1),
    total: 0,
    by_intent: [],
    by_status: [],
  });
  const buckets: Bucket[] = [...Array.from({ length: missing }, blank), ...histogram.buckets];
  const top = ceiling(Math.max(...buckets.map((bucket) => bucket.total)));
  const chosen = buckets.find((bucket) => bucket.start === pointed);
  const filled = buckets.filter((bucket) => bucket.total > 0);
  const tabStop = filled.find((bucket) => bucket === chosen) ?? filled.at(-1);
  const ticks = [0, 0.5, 1].map((share) => buckets[Math.round(share * (buckets.length - 1))]?.start ?? "");
  // Before a time that was picked, a blank bar would say that there were no calls.
  const isNamed = (start: string) =>
    !route.value.params.start_time || Date.parse(start) >= Date.parse(first.start);
  return (
    <div class="chart">
      <div class="scale" aria-hidden="true">
        <span>{count(top)}</span>
        <span>{count(top / 2)}</span>
        <span>0</span>
      </div>
      <div
        class="bars"
        role="toolbar"
        aria-label="Calls over time"
        onKeyDown={moveFocus}
        onPointerLeave={() => setPointed(undefined)}
      >
        {buckets.map((bucket) =>
          bucket.total === 0 ? (
            <span key={bucket.start} />
          ) : (
            <a
              key={bucket.start}
              tabIndex={bucket === tabStop ? 0 : -1}
              aria-label={`${time(bucket.start, true)}: ${counted(bucket.total, "call")}`}
              href={narrowed({ start_time: bucket.start, end_time: bucket.end })}
              onClick={focusPeriod}
              onPointerEnter={() => setPointed(bucket.start)}
              onFocus={() => setPointed(bucket.start)}
              onBlur={() => setPointed(undefined)}
            >
              {partsOf([bucket], by).map((part) => (
                <i
                  key={part.name}
                  data-tone={toneOf(part.name)}
                  style={{ height: `${(100 * part.count) / top}%` }}
                />
              ))}
            </a>
          ),
        )}
      </div>
      <div class="ticks" aria-hidden="true">
        {ticks.map((start) => (
          <span key={start}>{isNamed(start) && time(start)}</span>
        ))}
      </div>
      <p class="legend">
        {partsOf(chosen ? [chosen] : buckets, by).map((part) => (
          <Dot key={part.name} code={part.name} label={`${part.name} ${count(part.count)}`} />
        ))}
        <span class="muted">{chosen ? time(chosen.start, true) : `${duration(widthMs)} a bar`}</span>
      </p>
    </div>
  );
}
