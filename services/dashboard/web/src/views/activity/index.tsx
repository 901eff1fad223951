import { Pause, Play, SearchX } from "lucide-preact";
import { useEffect, useState } from "preact/hooks";
import { api, send } from "../../api/client";
import { save } from "../../api/download";
import type { Filter, Row } from "../../api/types";
import { count, counted } from "../../format";
import { useCaller } from "../../state/caller";
import { changes, changesAndTicks } from "../../state/node";
import { go, link, linkHere, route } from "../../state/route";
import { useLoad } from "../../state/use-load";
import { hasAge, useRows } from "../../state/use-rows";
import { HowToConnect } from "../../ui/connect";
import { ActionButton, Button } from "../../ui/controls";
import { DownloadButton } from "../../ui/download";
import { Heading } from "../../ui/layout";
import { Await, Empty } from "../../ui/states";
import { OpenRow } from "./detail";
import { Filters, filterIn } from "./filters";
import { type Counts, loadCounts, Overview, totalOf } from "./overview";
import { RowTable } from "./table";

const PAGE_ROWS = 100;

const justAfter = (row: Row) => new Date(Date.parse(row.timestamp) + 1).toISOString();

/** Pages and exports end at the time `at`. A call may be recorded late, so the list ends at `seq` too. */
type Paused = { at: string; seq: number; counts: Counts };

export function ActivityView() {
  const { cursor, ...params } = route.value.params;
  const asked = filterIn(params);
  const [pause, setPause] = useState<Paused>();
  useEffect(() => setPause(undefined), [JSON.stringify(asked)]);
  const filter = pause ? { ...asked, end_time: pause.at } : asked;
  const loaded = useRows({ filter, cursor, limit: PAGE_ROWS, grows: !!pause });
  const page =
    pause && loaded.data
      ? { data: { ...loaded.data, rows: loaded.data.rows.filter((row) => row.seq <= pause.seq) } }
      : loaded;
  const live = useLoad(
    asked,
    (signal) => loadCounts(asked, signal),
    hasAge(asked) ? changesAndTicks : changes,
  );
  const counts = pause ? { data: pause.counts } : live;
  const rows = page.data?.rows ?? [];
  const pausing = rows[0] &&
    live.data && { at: justAfter(rows[0]), seq: Math.max(...rows.map((row) => row.seq)), counts: live.data };

  // Rows arrive meanwhile, so where the next page begins is asked only now.
  async function older() {
    const page = await api.get("/activity", { query: { ...filter, limit: PAGE_ROWS, cursor } });
    if (!page.next_cursor) throw new Error("There are no older rows.");
    go(linkHere({ cursor: page.next_cursor }));
    scrollTo(0, 0);
  }

  const exportAs = (format: string, name: string) => ({
    request: () => send("get", "/activity/export", { query: { ...filter, format } }),
    onReceived: (file: Blob) => save(file, name),
  });
  const buttons = (
    <>
      {pause && (
        <Button icon={Play} onClick={() => setPause(undefined)}>
          Resume
        </Button>
      )}
      {!pause && !cursor && pausing && (
        <Button icon={Pause} onClick={() => setPause(pausing)}>
          Pause
        </Button>
      )}
      <DownloadButton {...exportAs("csv", "activity.csv")}>CSV</DownloadButton>
      <DownloadButton {...exportAs("json", "activity.jsonl")}>JSON</DownloadButton>
    </>
  );

  return (
    <>
      <Heading title="Activity" aside={buttons}>
        {pause ? (
          <NewCalls filter={asked} pause={pause} />
        ) : (
          `Every call, allowed or refused${cursor ? ". These are older ones" : ", as it happens"}.`
        )}
      </Heading>
      <Filters filter={asked} />
      {!page.error && page.data?.rows.length !== 0 && <Overview counts={counts} />}
      <Await loaded={page}>
        {({ rows, hasOlder }) =>
          rows.length === 0 ? (
            <NoRows filtered={Object.keys(filter).length > 0} />
          ) : (
            <>
              <RowTable rows={rows} />
              <footer class="buttons pager">
                <span class="muted">
                  {counts.data &&
                    `${count(rows.length)} of ${counted(Math.max(totalOf(counts.data), rows.length), "row")}`}
                </span>
                {cursor && <Button onClick={() => go(linkHere({ cursor: "" }))}>Newest</Button>}
                {hasOlder && <ActionButton work={older}>Older</ActionButton>}
              </footer>
            </>
          )
        }
      </Await>
      <OpenRow />
    </>
  );
}

function NewCalls({ filter, pause }: { filter: Filter; pause: Paused }) {
  // Calls leave an age as well, so there the total says nothing of how many came.
  const query = { ...filter, ...(hasAge(filter) && { start_time: pause.at }), limit: 1 };
  const known = hasAge(filter) ? 0 : totalOf(pause.counts);
  const page = useLoad(query, (signal) => api.get("/activity", { query, signal }));
  return <>Paused. {page.data && `${counted(Math.max(page.data.total - known, 0), "new call")} since.`}</>;
}

function NoRows({ filtered }: { filtered: boolean }) {
  const seesAll = useCaller().may.read_facts;
  if (!filtered && seesAll) return <HowToConnect title="No calls yet" />;
  if (!filtered)
    return (
      <Empty icon={SearchX} title="No calls yet that this key may see">
        One will appear here as it is made.
      </Empty>
    );
  return (
    <Empty icon={SearchX} title="No call matches">
      One that does will appear here. <a href={link("activity")}>Clear the filters</a>
    </Empty>
  );
}
