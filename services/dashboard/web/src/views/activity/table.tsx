import { KeyRound, UserCheck } from "lucide-preact";
import type { Row } from "../../api/types";
import { duration } from "../../format";
import { linkHere } from "../../state/route";
import { Badge, Dot } from "../../ui/badge";
import { Time, ToolName } from "../../ui/text";
import { INTENTS } from "./filters";

/** The higher of what was declared and what the tool is, as in the chart. */
const intentOf = (row: Row) =>
  INTENTS.findLast((intent) => [row.class, row.intent?.operation_type].includes(intent));

/** A row opens by the URL's `row`, which `OpenRow` shows. */
export function RowTable({ rows }: { rows: Row[] }) {
  return (
    <table class="table rows" aria-label="Calls">
      <thead>
        <tr>
          <th class="time">Time</th>
          <th class="status">Status</th>
          <th class="name">Tool</th>
          <th class="intent">Intent</th>
          <th class="reason">About</th>
          <th class="agent">Agent</th>
          <th class="took">Took</th>
        </tr>
      </thead>
      <tbody>
        {rows.map((row) => (
          <Line key={row.id} row={row} />
        ))}
      </tbody>
    </table>
  );
}

function Line({ row }: { row: Row }) {
  const intent = intentOf(row);
  return (
    <tr>
      <td class="time">
        <Time at={row.timestamp} />
      </td>
      <td class="status">
        <Dot code={row.status} />
      </td>
      <td class="name">
        <a class="opens" data-item href={linkHere({ row: row.id })}>
          <ToolName of={row} />
        </a>
        {row.approved_by && <UserCheck size={13} role="img" aria-label="Approved by a person" />}
        {row.has_secret && <KeyRound size={13} role="img" aria-label="A secret was masked" />}
      </td>
      <td class="intent">{intent && <Badge code={intent} />}</td>
      <td class="reason">
        {row.erased ? <i>erased</i> : (row.intent?.reason ?? row.summary ?? row.message)}
      </td>
      <td class="agent">{row.agent}</td>
      <td class="took">{row.duration_ms != null && duration(row.duration_ms)}</td>
    </tr>
  );
}
