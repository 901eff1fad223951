// Recorded text, shown as text.
import { diffWordsWithSpace } from "diff";
import { useMemo, useState } from "preact/hooks";
import { counted, time, unhidden } from "../format";
import { Button } from "./controls";

const FIRST_CHARS = 20_000;
const MAX_DIFF_EDITS = 500;
const JSON_TOKEN = /("(?:[^"\\]|\\.)*":?)/;

export function Time({ at, full }: { at: string; full?: boolean }) {
  return (
    <time dateTime={at} title={at}>
      {time(at, full)}
    </time>
  );
}

export function ToolName({ of }: { of: { server_name?: string | null; tool_name?: string | null } }) {
  return (
    <span class="tool">
      {of.server_name && <bdi class="muted">{unhidden(of.server_name)}:</bdi>}
      <bdi>{of.tool_name ? unhidden(of.tool_name) : "(no tool)"}</bdi>
    </span>
  );
}

export function Json({ value }: { value: unknown }) {
  const [whole, setWhole] = useState(false);
  const text = useMemo(() => unhidden(JSON.stringify(value, null, 2)), [value]);
  const tokens = text.slice(0, FIRST_CHARS).split(JSON_TOKEN);
  const kind = (token: string, index: number) => (index % 2 ? (token.endsWith(":") ? "name" : "string") : "");
  return (
    <>
      <pre class="code">
        {tokens.map((token, index) => (
          <span key={index} class={kind(token, index)}>
            {token}
          </span>
        ))}
        {whole && text.slice(FIRST_CHARS)}
      </pre>
      {!whole && text.length > FIRST_CHARS && (
        <Button onClick={() => setWhole(true)}>
          Show {counted(text.length - FIRST_CHARS, "more character")}
        </Button>
      )}
    </>
  );
}

/** `after`, with the words that changed marked. */
export function WordDiff({ before, after }: { before: string; after: string }) {
  const parts = useMemo(
    () =>
      diffWordsWithSpace(before, after, { maxEditLength: MAX_DIFF_EDITS }) ?? [
        { value: before, removed: true, added: false },
        { value: after, removed: false, added: true },
      ],
    [before, after],
  );
  return (
    <p class="prose">
      {parts.map(({ value, added, removed }, index) => {
        const Tag = added ? "ins" : removed ? "del" : "span";
        return <Tag key={index}>{value}</Tag>;
      })}
    </p>
  );
}

export function UnifiedDiff({ text }: { text: string }) {
  const lines = unhidden(text.trimEnd()).split("\n");
  const hunks = lines.slice(lines.findIndex((line) => line.startsWith("@@")) + 1);
  return (
    <pre class="code lines">
      {hunks.map((line, index) => {
        const Tag = line.startsWith("+") ? "ins" : line.startsWith("-") ? "del" : "span";
        return <Tag key={index}>{line.startsWith("@@") ? "⋯" : line}</Tag>;
      })}
    </pre>
  );
}
