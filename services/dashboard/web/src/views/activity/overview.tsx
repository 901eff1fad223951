import { useState } from "preact/hooks";
import type { Count, Histogram, Summary } from "../../api/types";
import { count, unhidden } from "../../format";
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

export function Overview({ counts }: { counts: Loaded<{ summary: Summary; histogram: Histogram }> }) {
  const { summary, histogram } = counts.data ?? {};
  const [ranked, setRanked] = useState<keyof typeof RANKED>("Tools");
  const [filter, list] = RANKED[ranked];
  const shown = (n?: number) => (n === undefined ? "–" : count(n));
  const byStatus = (label: string, status: string) => (
    <Tile
      label={label}
      value={shown(summary && sumOf(summary.by_status, status))}
      tone={toneOf(status)}
      href={narrowed({ status })}
    />
  );
  const destructive =
    histogram &&
    sumOf(
      histogram.buckets.flatMap((bucket) => bucket.by_intent),
      "destructive",
    );
  return (
    <>
      <div class="tiles">
        <Tile label="Calls" value={shown(summary?.total)} />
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
            <bdi>{unhidden(name)}</bdi>
            <span>{count(n)}</span>
          </a>
        </li>
      ))}
    </ol>
  );
}
