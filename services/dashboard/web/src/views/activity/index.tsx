import { Pause, Play, SearchX } from "lucide-preact";
import { useState } from "preact/hooks";
import { api, send } from "../../api/client";
import { save } from "../../api/download";
import type { Filter, Row } from "../../api/types";
import { count, counted } from "../../format";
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
import { loadCounts, Overview, totalOf } from "./overview";
import { RowTable } from "./table";

const PAGE_ROWS = 100;

const justAfter = (row: Row) => new Date(Date.parse(row.timestamp) + 1).toISOString();

export function ActivityView() {
  const { cursor, ...params } = route.value.params;
  const asked = filterIn(params);
  // A pause is an end in time, so the rows and every count stop at the same call.
  const [pause, setPause] = useState<{ at: string; of: string }>();
  const pausedAt = pause?.of === JSON.stringify(asked) ? pause.at : undefined;
  const filter = pausedAt ? { ...asked, end_time: pausedAt } : asked;
  const page = useRows({ filter, cursor, limit: PAGE_ROWS });
  const counts = useLoad(
    filter,
    (signal) => loadCounts(filter, signal),
    hasAge(filter) ? changesAndTicks : changes,
  );
  const newest = page.data?.rows[0];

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
      {pausedAt && (
        <Button icon={Play} onClick={() => setPause(undefined)}>
          Resume
        </Button>
      )}
      {!pausedAt && !cursor && newest && (
        <Button icon={Pause} onClick={() => setPause({ at: justAfter(newest), of: JSON.stringify(asked) })}>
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
        {pausedAt ? (
          <NewCalls filter={{ ...asked, start_time: pausedAt }} />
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

function NewCalls({ filter }: { filter: Filter }) {
  const page = useLoad(filter, (signal) => api.get("/activity", { query: { ...filter, limit: 1 }, signal }));
  return <>Paused. {page.data && `${counted(page.data.total, "new call")} since.`}</>;
}

function NoRows({ filtered }: { filtered: boolean }) {
  if (!filtered) return <HowToConnect title="No calls yet" />;
  return (
    <Empty icon={SearchX} title="No call matches">
      One that does will appear here. <a href={link("activity")}>Clear the filters</a>
    </Empty>
  );
}
