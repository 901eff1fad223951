import { useState } from "preact/hooks";
import { api } from "../../api/client";
import type { Bucket, Count, Filter, Histogram, Summary } from "../../api/types";
import { count } from "../../format";
import type { Loaded } from "../../state/use-load";
import { toneOf } from "../../ui/badge";
import { Tabs } from "../../ui/controls";
import { Card, Tile } from "../../ui/layout";
import { Await } from "../../ui/states";
import { Chart, sumOf } from "./chart";
import { narrowed } from "./filters";

const TOP = 6;
const RANKED = {
  Tools: ["tool", "top_tools"],
  Agents: ["agent", "top_agents"],
  Servers: ["server", "top_servers"],
} as const;

export type Counts = { summary: Summary; histogram: Histogram };

/** The two answers are of different moments, so every count but the rankings is the histogram's. */
export async function loadCounts(filter: Filter, signal: AbortSignal): Promise<Counts> {
  const time_zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const [summary, histogram] = await Promise.all([
    api.get("/activity/summary", { query: filter, signal }),
    api.get("/activity/histogram", { query: { ...filter, time_zone }, signal }),
  ]);
  return { summary, histogram };
}

export const totalOf = ({ histogram }: Counts) =>
  histogram.buckets.reduce((sum, { total }) => sum + total, 0);

export function Overview({ counts }: { counts: Loaded<Counts> }) {
  const histogram = counts.data?.histogram;
  const [ranked, setRanked] = useState<keyof typeof RANKED>("Tools");
  const [filter, list] = RANKED[ranked];
  const shown = (n?: number) => (n === undefined ? "–" : count(n));
  const sum = (parts: (bucket: Bucket) => Count[], name: string) =>
    histogram && sumOf(histogram.buckets.flatMap(parts), name);
  const byStatus = (label: string, status: string) => (
    <Tile
      label={label}
      value={shown(sum((bucket) => bucket.by_status, status))}
      tone={toneOf(status)}
      href={narrowed({ status })}
    />
  );
  const destructive = sum((bucket) => bucket.by_intent, "destructive");
  return (
    <>
      <div class="tiles">
        <Tile label="Calls" value={shown(counts.data && totalOf(counts.data))} />
        <Tile
          label="Destructive"
          value={shown(destructive)}
          tone="red"
          href={narrowed({ intent_type: "destructive" })}
        />
        {byStatus("Blocked", "blocked")}
        {byStatus("Errors", "error")}
        {byStatus("Held", "held")}
      </div>
      <div class="overview">
        <Chart histogram={{ data: histogram, error: counts.error }} />
        <Card
          title="Top"
          aside={
            <Tabs label="Rank" value={ranked} options={["Tools", "Agents", "Servers"]} onChange={setRanked} />
          }
        >
          <Await loaded={counts}>
            {({ summary }) => <Ranking counts={summary[list].slice(0, TOP)} filter={filter} />}
          </Await>
        </Card>
      </div>
    </>
  );
}

function Ranking({ counts, filter }: { counts: Count[]; filter: string }) {
  const most = counts[0]?.count ?? 1;
  return (
    <ol class="ranking">
      {counts.map(({ name, count: n }) => (
        <li key={name}>
          <a href={narrowed({ [filter]: name })} style={{ "--share": `${(100 * n) / most}%` }}>
            <bdi>{name}</bdi>
            <span>{count(n)}</span>
          </a>
        </li>
      ))}
    </ol>
  );
}
