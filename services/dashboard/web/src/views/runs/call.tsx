import { signal } from "@preact/signals";
import { ChevronDown, ChevronRight } from "lucide-preact";
import type { Row, UndoStep } from "../../api/types";
import { duration, sentence, words } from "../../format";
import { useCaller } from "../../state/caller";
import { linkHere } from "../../state/route";
import { Badge, Dot } from "../../ui/badge";
import { Time, ToolName } from "../../ui/text";
import { ChangedFiles } from "./files";
import { Output } from "./output";
import { UndoLinks } from "./undo-links";

/** The calls that are unfolded. One that is far from the screen is not drawn, and so cannot remember that itself. */
const unfolded = signal<Record<string, boolean>>({});

type Props = { runId: string; row: Row; step?: UndoStep; isFound: boolean };

export function Call({ runId, row, step, isFound }: Props) {
  const { may } = useCaller();
  const isOpen = !!unfolded.value[row.id];
  const toggle = () => {
    unfolded.value = { ...unfolded.value, [row.id]: !isOpen };
  };
  const Chevron = isOpen ? ChevronDown : ChevronRight;
  const isClientsOwn = row.client && row.client === row.server_name;
  const hasEnded = !["running", "held", "blocked"].includes(row.status);
  return (
    <div class={isFound ? "call found" : "call"}>
      <div class="call-head">
        <button type="button" data-item aria-expanded={isOpen} onClick={toggle}>
          <Chevron size={14} />
          <ToolName of={isClientsOwn ? { tool_name: row.tool_name } : row} />
          <span class={row.is_command ? "about command" : "about"}>
            {row.erased ? <i>erased</i> : (row.summary ?? row.intent?.reason)}
          </span>
        </button>
        {row.subagent && <Badge code="subagent" label={row.subagent} />}
        {row.undoes && <Badge code="undone" label="an undo" />}
        {step?.redoable || step?.status === "undone" ? (
          <Badge code="undone" label={step.undoable ? "partly undone" : "undone"} />
        ) : null}
        {row.status !== "success" && (
          <Dot code={row.status} label={row.approved_by && row.status === "held" ? "approved" : undefined} />
        )}
        <UndoLinks steps={step ? [step] : []} what="call" scope={{ call_id: row.id }} />
        <a class="muted" href={linkHere({ row: row.id })} title="Open the call">
          <Time at={row.timestamp} />
        </a>
      </div>
      {row.status !== "success" && !hasEnded && (row.message || row.code) && (
        <p class="prose muted">{row.message ?? words(row.code ?? "")}</p>
      )}
      {may.read_content &&
        hasEnded &&
        !row.erased &&
        (row.is_command || isOpen || row.status !== "success") && <Output row={row} isWhole={isOpen} />}
      {isOpen && (
        <>
          {may.read_content && step?.store && <ChangedFiles runId={runId} scope={{ call_id: row.id }} />}
          <p class="muted">
            {row.duration_ms != null && `It took ${duration(row.duration_ms)}. `}
            {step?.status === "blocked" && `It cannot be undone. ${sentence(step.message)} `}
            <a href={linkHere({ row: row.id })}>See its arguments and its entries</a>
          </p>
        </>
      )}
    </div>
  );
}
