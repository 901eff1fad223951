import { useEffect, useState } from "preact/hooks";
import { api, isPassing, messageOf, send } from "../../api/client";
import { readEvents } from "../../api/events";
import type { Filter, Row } from "../../api/types";
import { visible } from "../../state/node";
import type { Loaded } from "../../state/use-load";
import { pause } from "../../state/waiting";

export const PAGE_ROWS = 100;
/** However fast rows come, the table is drawn no more often. */
const DRAW_MS = 250;
const RECONNECT_MS = 1000;

/**
 * A page of rows. While `live`, it is a snapshot and then the stream from that snapshot's seq, so
 * no row is missed. After any break it starts over, which is cheaper than catching up.
 */
export function useRows(filter: Filter, cursor: string | undefined, live: boolean): Loaded<Row[]> {
  const question = JSON.stringify({ ...filter, cursor });
  // A browser has six connections to a host, so a hidden tab must not hold one.
  const follow = live && visible.value;
  const [answer, setAnswer] = useState<Loaded<Row[]> & { question?: string }>({});

  useEffect(() => {
    const stop = new AbortController();
    const show = (loaded: Loaded<Row[]>) => !stop.signal.aborted && setAnswer({ question, ...loaded });
    const { cursor, ...filter } = JSON.parse(question);
    (async () => {
      while (!stop.signal.aborted) {
        try {
          const query = { ...filter, cursor, limit: PAGE_ROWS };
          const page = await api.get("/activity", { query, signal: stop.signal });
          show({ data: page.activities });
          if (!follow) return;
          await followFrom(page.activities, page.as_of_seq + 1, filter, stop.signal, (data) =>
            show({ data }),
          );
        } catch (error) {
          if (!isPassing(error)) return show({ error: messageOf(error) });
        }
        await pause(RECONNECT_MS);
      }
    })();
    return () => stop.abort();
  }, [question, follow]);

  return answer.question === question ? answer : {};
}

async function followFrom(
  rows: Row[],
  from_seq: number,
  filter: Filter,
  signal: AbortSignal,
  show: (rows: Row[]) => void,
) {
  // A row's status changes, and a stream filtered by it would not tell of a row that left.
  const { status, ...lasting } = filter;
  const known = new Map(rows.map((row) => [row.id, row]));
  let changed = false;
  const drawing = setInterval(() => {
    if (!changed) return;
    changed = false;
    const sorted = [...known.values()].sort(newestFirst);
    for (const row of sorted.splice(PAGE_ROWS)) known.delete(row.id);
    show(sorted);
  }, DRAW_MS);
  try {
    const stream = await send("get", "/stream", { query: { ...lasting, from_seq }, signal });
    await readEvents<{ rows: Row[] }>(stream, ({ rows }) => {
      for (const row of rows) {
        if (status && row.status !== status) known.delete(row.id);
        else known.set(row.id, row);
      }
      changed = true;
    });
  } finally {
    clearInterval(drawing);
  }
}

const newestFirst = (a: Row, b: Row) =>
  a.timestamp === b.timestamp ? b.seq - a.seq : a.timestamp < b.timestamp ? 1 : -1;
