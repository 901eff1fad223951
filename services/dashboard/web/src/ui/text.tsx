// Recorded text, shown as text.
import { diffWordsWithSpace } from "diff";
import { createContext } from "preact";
import { useContext, useMemo, useState } from "preact/hooks";
import { counted, time } from "../format";
import { unhidden } from "../hidden";
import { Button } from "./controls";

export const FIRST_CHARS = 20_000;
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
      {of.server_name && <bdi class="muted">{of.server_name}:</bdi>}
      <bdi>{of.tool_name || "(no tool)"}</bdi>
    </span>
  );
}

/** All of it, with the file's name set off from its folders. */
export function Path({ path }: { path: string }) {
  const cut = path.lastIndexOf("/") + 1;
  return (
    <bdi class="path">
      <span class="muted">{path.slice(0, cut)}</span>
      <b>{path.slice(cut)}</b>
    </bdi>
  );
}

export function Command({ line }: { line: string }) {
  return (
    <pre class="code command">
      <LongText text={line} />
    </pre>
  );
}

/** The texts within it unfold together. */
export const Unfolding = createContext<[boolean, (isWhole: boolean) => void] | undefined>(undefined);

/** The start of a text, and a button for the rest. */
export function LongText({ text, from = 0 }: { text: string; from?: number }) {
  const own = useState(false);
  const [whole, setWhole] = useContext(Unfolding) ?? own;
  const rest = text.length - FIRST_CHARS;
  return (
    <>
      {text.slice(from, whole ? undefined : FIRST_CHARS)}
      {!whole && rest > 0 && (
        <Button onClick={() => setWhole(true)}>Show {counted(rest, "more character")}</Button>
      )}
    </>
  );
}

export function Json({ value }: { value: unknown }) {
  const text = useMemo(() => JSON.stringify(value, null, 2), [value]);
  const tokens = text.slice(0, FIRST_CHARS).split(JSON_TOKEN);
  const kind = (token: string, index: number) => (index % 2 ? (token.endsWith(":") ? "name" : "string") : "");
  return (
    <pre class="code">
      {tokens.map((token, index) => (
        <span key={index} class={kind(token, index)}>
          {token}
        </span>
      ))}
      <LongText text={text} from={FIRST_CHARS} />
    </pre>
  );
}

/** The words that two texts share, and those of each alone. None where they have little in common. */
export function compareWords(before: string, after: string) {
  const parts =
    diffWordsWithSpace(unhidden(before), unhidden(after), { maxEditLength: MAX_DIFF_EDITS }) ?? [];
  const shared = parts.filter((part) => !part.added && !part.removed);
  const sharedChars = shared.reduce((sum, part) => sum + part.value.trim().length, 0);
  const isAlike = sharedChars > 0 && sharedChars >= Math.min(before.trim().length, after.trim().length) / 3;
  return isAlike ? parts : undefined;
}

/** `after`, with the words that changed marked. */
export function WordDiff({ before, after }: { before: string; after: string }) {
  const parts = useMemo(
    () =>
      compareWords(before, after) ?? [
        { value: before, removed: true, added: false },
        { value: " ", removed: false, added: false },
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
