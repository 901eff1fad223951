import { useEffect, useState } from "preact/hooks";
import { api, isPassing, messageOf, send } from "../api/client";
import { readEvents } from "../api/events";
import type { Filter, Row } from "../api/types";
import { erasures, ticks, visible } from "./node";
import type { Loaded } from "./use-load";
import { pause } from "./waiting";

/** However fast rows come, they are drawn no more often. */
const DRAW_MS = 250;
const RECONNECT_MS = 1000;
const MAX_PAGE_ROWS = 1000;
/** The code of a hook's row for which a gateway's now stands. */
const CLAIMED = "recorded_by_gateway";

type Wanted = {
  filter: Filter;
  /** The newest rows have none. Older ones are not followed. */
  cursor?: string;
  /** How many are loaded. */
  limit: number;
  /** Whether old rows stay as new ones come. */
  grows?: boolean;
};

/** Newest first. */
export type Rows = { rows: Row[]; hasOlder: boolean };

/** Whether a filter has an age, such as 1h, so that rows leave it as time passes. */
export const hasAge = ({ start_time, end_time }: Filter) =>
  [start_time, end_time].some((time) => time && !/^\d{4}-/.test(time));

/**
 * A snapshot, and then the stream from that snapshot's seq, so no row is missed. After any break
 * it starts over, which is cheaper than catching up.
 */
export function useRows(wanted: Wanted): Loaded<Rows> {
  const question = JSON.stringify([wanted.filter, wanted.cursor]);
  // A browser has six connections to a host, so a hidden tab must not hold one.
  const follow = !wanted.cursor && visible.value;
  const [answer, setAnswer] = useState<Loaded<Rows> & { question?: string }>({});

  useEffect(() => {
    const stop = new AbortController();
    const show = (loaded: Loaded<Rows>) => !stop.signal.aborted && setAnswer({ question, ...loaded });
    (async () => {
      while (!stop.signal.aborted) {
        try {
          const { data, seq } = await snapshot(wanted, stop.signal);
          show({ data });
          if (!follow) return;
          await followFrom(data, seq + 1, wanted, stop.signal, (data) => show({ data }));
        } catch (error) {
          if (!isPassing(error)) return show({ error: messageOf(error) });
        }
        await pause(RECONNECT_MS);
      }
    })();
    return () => stop.abort();
  }, [question, follow, wanted.limit, erasures.value, hasAge(wanted.filter) && ticks.value]);

  return answer.question === question ? answer : {};
}

async function snapshot({ filter, cursor, limit }: Wanted, signal: AbortSignal) {
  const pageAt = (cursor?: string) =>
    api.get("/activity", { query: { ...filter, cursor, limit: Math.min(limit, MAX_PAGE_ROWS) }, signal });
  let page = await pageAt(cursor);
  const seq = page.as_of_seq;
  const rows = [...page.activities];
  while (page.next_cursor && rows.length < limit) {
    page = await pageAt(page.next_cursor);
    rows.push(...page.activities);
  }
  return { data: { rows, hasOlder: !!page.next_cursor }, seq };
}

/** It ends with the stream, or once older rows are needed in the place of some that have left. */
async function followFrom(
  first: Rows,
  from_seq: number,
  wanted: Wanted,
  signal: AbortSignal,
  show: (rows: Rows) => void,
) {
  // These change in a row, and a stream filtered by them would not tell of one that left.
  const { status, code, approver, ...lasting } = wanted.filter;
  const matches = (row: Row) =>
    row.code !== CLAIMED &&
    (!status || row.status === status) &&
    (!code || row.code === code) &&
    (!approver || row.approved_by === approver);
  const known = new Map(first.rows.map((row) => [row.id, row]));
  let hasOlder = first.hasOlder;
  let changed = false;
  const { promise: isShort, resolve: refill } = Promise.withResolvers<void>();
  const stop = new AbortController();
  const drawing = setInterval(() => {
    if (!changed) return;
    changed = false;
    if (hasOlder && !wanted.grows && known.size < wanted.limit) return refill();
    const rows = [...known.values()].sort(newestFirst);
    for (const row of wanted.grows ? [] : rows.splice(wanted.limit)) {
      known.delete(row.id);
      hasOlder = true;
    }
    show({ rows, hasOlder });
  }, DRAW_MS);
  try {
    const stream = await send("get", "/stream", {
      query: { ...lasting, from_seq },
      signal: AbortSignal.any([signal, stop.signal]),
    });
    const reading = readEvents<{ rows: Row[] }>(stream, ({ rows }) => {
      for (const row of rows) {
        if (matches(row)) known.set(row.id, row);
        else known.delete(row.id);
      }
      changed = true;
    });
    await Promise.race([reading, isShort]);
  } finally {
    stop.abort();
    clearInterval(drawing);
  }
}

const newestFirst = (a: Row, b: Row) =>
  a.timestamp === b.timestamp ? b.seq - a.seq : a.timestamp < b.timestamp ? 1 : -1;
