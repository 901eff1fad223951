import { Download } from "lucide-preact";
import { api } from "../../api/client";
import { saveReceipt } from "../../api/download";
import type { Row } from "../../api/types";
import { count, duration, words } from "../../format";
import { useCaller, useMayChange } from "../../state/caller";
import { status } from "../../state/node";
import { go, link, linkHere, route } from "../../state/route";
import { useLoad } from "../../state/use-load";
import { Badge } from "../../ui/badge";
import { ActionButton } from "../../ui/controls";
import { Drawer } from "../../ui/drawer";
import { Facts, Section } from "../../ui/layout";
import { Await, Notice } from "../../ui/states";
import { Command, Json, Path, Time, ToolName } from "../../ui/text";

/** The row that the URL names, if it names one. */
export function OpenRow() {
  const id = route.value.params.row;
  return id ? <RowDrawer key={id} id={id} /> : null;
}

function RowDrawer({ id }: { id: string }) {
  const row = useLoad(id, (signal) => api.get("/activity/{id}", { path: { id }, signal }));
  return (
    <Drawer title={row.data ? <ToolName of={row.data} /> : "Call"} onClose={() => go(linkHere({ row: "" }))}>
      <Await loaded={row}>{(row) => <Detail row={row} />}</Await>
    </Drawer>
  );
}

function Detail({ row }: { row: Row }) {
  const { may, role } = useCaller();
  const { operation_type, data_sensitivity, reason } = row.intent ?? {};
  const like = (name: string, value?: string | null) =>
    value && <a href={link("activity", { [name]: value })}>{value}</a>;
  return (
    <>
      <p class="buttons">
        <Badge code={row.status} />
        {row.class && <Badge code={row.class} label={`${row.class} tool`} />}
        {operation_type && <Badge code={operation_type} label={`declared ${operation_type}`} />}
        {row.has_secret && <Badge code="held" label="a secret was masked" />}
        {row.imported && <Badge code="imported" />}
        {row.erased && <Badge code="erased" label="content erased" />}
      </p>
      {row.status === "held" && <Held row={row} />}
      {row.is_command && row.summary && <Command line={commandOf(row)} />}
      {row.message && (
        <p class="notice prose" data-tone={row.status === "error" ? "red" : "amber"}>
          {row.message}
        </p>
      )}
      <Facts
        of={{
          Reason: reason && <span class="prose">{reason}</span>,
          When: <Time at={row.timestamp} full />,
          Took: row.duration_ms != null && duration(row.duration_ms),
          Agent: like("agent", row.agent),
          Principal: row.principal !== row.agent && row.principal,
          "Recorded by": row.recorded_by !== row.principal && row.recorded_by,
          "Approved by": row.approved_by,
          "Denied by": deniedBy(row),
          Rules: row.rules?.join(", "),
          Project: like("project", row.project_id),
          Organization: like("organization", row.organization_id),
          User: like("user", row.user),
          Folder: row.folder && <Path path={row.folder} />,
          Source: like("source", row.source),
          Subagent: row.subagent,
          Undoes: row.undoes && <a href={linkHere({ row: row.undoes })}>{row.undoes}</a>,
          Run: row.run_id && (
            <a
              href={
                may.read_facts ? link("runs", { id: row.run_id }) : link("activity", { run_id: row.run_id })
              }
            >
              {row.run_id}
            </a>
          ),
          Server: like("server", row.server_name),
          Tool: like("tool", row.tool_name),
          Type: words(row.type),
          Sensitivity: data_sensitivity,
          Code: row.code && <code>{row.code}</code>,
          Warning: row.warning && <code>{row.warning}</code>,
          Id: <code>{row.id}</code>,
        }}
      />
      {row.arguments !== undefined && (
        <Section title="Arguments">
          <Json value={row.arguments} />
        </Section>
      )}
      {row.response !== undefined && (
        <Section title="Result">
          <Json value={row.response} />
        </Section>
      )}
      {may.read_facts && !may.read_content && (
        <p class="muted">The role {role} sees no arguments, results or reasons.</p>
      )}
      <Section title="In the chain">
        {may.read_facts ? <Chain row={row} /> : <FirstEntry row={row} />}
      </Section>
    </>
  );
}

/** The summary is cut, where the arguments are not. */
export const commandOf = (row: Pick<Row, "arguments" | "summary">) =>
  String((row.arguments as { command?: unknown } | undefined)?.command ?? row.summary ?? "");

function deniedBy({ denied_by, code, status }: Row) {
  if (denied_by || status !== "blocked") return denied_by;
  return code === "rule_denied" ? "a rule" : code === "suspended" && "a suspension";
}

/** What a held call waits for. */
function Held({ row }: { row: Row }) {
  const inbox = useMayChange().review && link("inbox");
  const next = row.undoes ? "the undo is applied again" : `${row.agent} repeats it`;
  return (
    <Notice tone={row.approved_by ? "green" : "amber"}>
      {row.approved_by ? (
        <p>
          {row.approved_by} has approved it. It has not run yet: it runs once, when {next}.{" "}
          {inbox && <a href={inbox}>Until then it can be withdrawn in the inbox</a>}
        </p>
      ) : (
        <p>It waits for a person. {inbox && <a href={inbox}>Answer it in the inbox</a>}</p>
      )}
    </Notice>
  );
}

function Receipt({ seq }: { seq: number }) {
  return (
    <ActionButton icon={Download} kind="quiet" work={() => saveReceipt(seq)}>
      Receipt
    </ActionButton>
  );
}

/** For a caller who cannot read the ledger's entries. */
function FirstEntry({ row }: { row: Row }) {
  const { may, name } = useCaller();
  return (
    <div class="buttons">
      Entry {count(row.seq)}
      {(may.get_receipts || row.recorded_by === name) && <Receipt seq={row.seq} />}
    </div>
  );
}

function Chain({ row }: { row: Row }) {
  // A memory command is one entry, and a call is a stream of them.
  const query = row.type === "memory" ? { from_seq: row.seq, limit: 1 } : { stream: `call/${row.id}` };
  const page = useLoad([row.id, row.updated_seq], (signal) =>
    api.get("/entries", { query: { ...query, omit_content: true }, signal }),
  );
  const signed = status.value?.signed ?? 0;
  return (
    <Await loaded={page}>
      {({ entries }) => (
        <ol class="timeline">
          {entries.map(({ seq, kind, actor, hash }) => (
            <li key={seq}>
              <header>
                <b>Entry {count(seq)}</b>
                <span class="muted">
                  {kind} by {actor}, {seq <= signed ? "signed" : "not signed yet"}
                </span>
                <Receipt seq={seq} />
              </header>
              <code class="muted">{hash}</code>
            </li>
          ))}
        </ol>
      )}
    </Await>
  );
}
