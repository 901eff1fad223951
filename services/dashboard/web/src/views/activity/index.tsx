import { Activity, Download, Pause, Play, SearchX } from "lucide-preact";
import { useState } from "preact/hooks";
import { api } from "../../api/client";
import { saveStream } from "../../api/download";
import type { Filter } from "../../api/types";
import { count, counted } from "../../format";
import { actions, changes } from "../../state/node";
import { go, link, linkHere, route } from "../../state/route";
import { useLoad } from "../../state/use-load";
import { ActionButton, Button } from "../../ui/controls";
import { Heading } from "../../ui/layout";
import { Await, Empty } from "../../ui/states";
import { OpenRow } from "./detail";
import { Filters, filterIn } from "./filters";
import { Overview } from "./overview";
import { RowTable } from "./table";
import { PAGE_ROWS, useRows } from "./use-rows";

export function ActivityView() {
  const { params } = route.value;
  const [paused, setPaused] = useState(false);
  const [filter, live] = [filterIn(params), !paused && !params.cursor];
  const rows = useRows(filter, params.cursor, live);
  const counts = useLoad(filter, (signal) => loadCounts(filter, signal), live ? changes : actions);
  const total = counts.data?.summary.total;

  // Rows arrive meanwhile, so where the next page begins is asked only now.
  async function older() {
    const page = await api.get("/activity", {
      query: { ...filter, limit: PAGE_ROWS, cursor: params.cursor },
    });
    if (!page.next_cursor) throw new Error("There are no older rows.");
    go(linkHere({ cursor: page.next_cursor }));
    scrollTo(0, 0);
  }

  const exportAs = (format: string, name: string) => () =>
    saveStream("/activity/export", { ...filter, format }, name);
  const buttons = (
    <>
      {!params.cursor && (
        <Button icon={paused ? Play : Pause} onClick={() => setPaused(!paused)}>
          {paused ? "Resume" : "Pause"}
        </Button>
      )}
      <ActionButton icon={Download} work={exportAs("csv", "activity.csv")}>
        CSV
      </ActionButton>
      <ActionButton icon={Download} work={exportAs("json", "activity.jsonl")}>
        JSON
      </ActionButton>
    </>
  );

  return (
    <>
      <Heading title="Activity" aside={buttons}>
        {live
          ? "Every call, allowed or refused, as it happens."
          : "Every call, allowed or refused. Not live."}
      </Heading>
      <Filters filter={filter} />
      {!rows.error && rows.data?.length !== 0 && <Overview counts={counts} />}
      <Await loaded={rows}>
        {(rows) =>
          rows.length === 0 ? (
            <NoRows filtered={Object.keys(filter).length > 0} />
          ) : (
            <>
              <RowTable rows={rows} />
              <footer class="buttons pager">
                <span class="muted">
                  {total !== undefined && `${count(rows.length)} of ${counted(total, "row")}`}
                </span>
                {params.cursor && <Button onClick={() => go(linkHere({ cursor: "" }))}>Newest</Button>}
                {rows.length === PAGE_ROWS && <ActionButton work={older}>Older</ActionButton>}
              </footer>
            </>
          )
        }
      </Await>
      <OpenRow />
    </>
  );
}

async function loadCounts(query: Filter, signal: AbortSignal) {
  const [summary, histogram] = await Promise.all([
    api.get("/activity/summary", { query, signal }),
    api.get("/activity/histogram", { query, signal }),
  ]);
  return { summary, histogram };
}

function NoRows({ filtered }: { filtered: boolean }) {
  return filtered ? (
    <Empty icon={SearchX} title="No call matches">
      One that does will appear here. <a href={link("activity")}>Clear the filters</a>
    </Empty>
  ) : (
    <Empty icon={Activity} title="No calls yet">
      <p>Put deedlog in front of your editor's MCP servers, and each call will appear here.</p>
      <pre class="code">deedlog init --help</pre>
    </Empty>
  );
}
