// What a call gave back, as its agent read it.
import { useMemo } from "preact/hooks";
import { api } from "../../api/client";
import type { Row } from "../../api/types";
import { counted } from "../../format";
import { never } from "../../state/node";
import { useLoad } from "../../state/use-load";
import { LazyList } from "../../ui/lazy";
import { Problem } from "../../ui/states";
import { LongText } from "../../ui/text";

const FIRST_LINES = 5;
const FIRST_CHARS = 600;
const BATCH_LINES = 200;
const LINE_HEIGHT = 19.5;
/** Where the clients, and MCP, put the text of a result. */
const TEXT_KEYS = ["stdout", "stderr", "output", "llmContent", "textResultForLlm", "content", "text", "file"];
// biome-ignore lint/suspicious/noControlCharactersInRegex: these set a terminal's colours, or clear its line
const STYLING = /\x1b\[[\d;]*[mK]/g;

/** None for a value in which no text is known. */
function textsOf(value: unknown): string[] {
  if (typeof value === "string") return [value];
  if (Array.isArray(value)) return value.flatMap(textsOf);
  if (typeof value !== "object" || value === null) return [];
  return TEXT_KEYS.flatMap((key) => textsOf((value as Record<string, unknown>)[key]));
}

function linesOf({ response, message, status }: Row): string[] {
  const texts = textsOf(response);
  if (texts.length === 0 && response != null) texts.push(JSON.stringify(response, null, 2));
  if (status !== "success" && message && !texts.some((text) => text.includes(message)))
    texts.unshift(message);
  const text = texts.filter(Boolean).join("\n").replace(STYLING, "").trimEnd();
  return text ? text.split(/\r?\n|\r/) : [];
}

export function Output({ row: { id, updated_seq }, isWhole }: { row: Row; isWhole: boolean }) {
  const row = useLoad(
    id,
    (signal) => api.get("/activity/{id}", { path: { id }, signal }),
    never,
    updated_seq,
  );
  const lines = useMemo(() => (row.data ? linesOf(row.data) : []), [row.data]);
  if (row.error) return <Problem text={row.error} />;
  if (lines.length === 0) return null;
  if (isWhole) {
    return (
      <div class="code output">
        <LazyList items={lines} itemHeight={LINE_HEIGHT} batch={BATCH_LINES}>
          {(batch) => <LongText text={batch.join("\n")} />}
        </LazyList>
      </div>
    );
  }
  const start = lines.slice(0, FIRST_LINES).join("\n");
  const more = lines.length - FIRST_LINES;
  return (
    <div class="code output">
      {start.slice(0, FIRST_CHARS)}
      {(more > 0 || start.length > FIRST_CHARS) && (
        <i class="muted">{more > 0 ? `\n… ${counted(more, "more line")}` : "…"}</i>
      )}
    </div>
  );
}
