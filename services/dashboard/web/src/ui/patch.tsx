// A unified diff, with the words that changed within a line marked.
import { useMemo } from "preact/hooks";
import { LazyList } from "./lazy";
import { compareWords, LongText } from "./text";

const LINE_HEIGHT = 19.5;
const BATCH_LINES = 100;
const MAX_COMPARED_CHARS = 100_000;
const HUNK = /^@@ -(\d+)(?:,\d+)? \+(\d+)/;

type Line = {
  sign: string;
  text: string;
  /** In the new file, or for a line that was removed in the old. */
  number?: number;
  /** The line that takes its place, or whose place it takes. */
  other?: string;
};

function parse(patch: string): Line[] {
  const lines: Line[] = [];
  const next = { old: 0, new: 0 };
  let isInHunk = false;
  for (const whole of patch.replace(/\n$/, "").split("\n")) {
    const hunk = HUNK.exec(whole);
    const line: Line = { sign: whole.charAt(0), text: whole.slice(1) };
    isInHunk = !!hunk || (isInHunk && !whole.startsWith("diff "));
    if (!isInHunk) continue;
    if (hunk) {
      Object.assign(next, { old: Number(hunk[1]), new: Number(hunk[2]) });
      if (lines.length > 0) lines.push({ sign: "@", text: "⋯" });
      continue;
    }
    if (line.sign === "-") {
      line.number = next.old++;
    } else if (line.sign === "+") {
      line.number = next.new++;
    } else if (line.sign === " ") {
      next.old++;
      line.number = next.new++;
    }
    lines.push(line);
  }
  return lines;
}

/** A line's CR is spelled out only where some line has none. */
function withoutReturns(lines: Line[]): Line[] {
  const hasEnding = (line: Line, at: number) => line.number !== undefined && lines[at + 1]?.sign !== "\\";
  const isCrlf = lines.filter(hasEnding).every((line) => line.text.endsWith("\r"));
  return isCrlf ? lines.map((line) => ({ ...line, text: line.text.replace(/\r$/, "") })) : lines;
}

/** Pairs each removed line with the added one that stands as far into the block after it. */
function pair(lines: Line[]): Line[] {
  let removed: Line[] = [];
  let paired = 0;
  for (const line of lines) {
    const before = line.sign === "+" && removed[paired++];
    if (before) {
      before.other = line.text;
      line.other = before.text;
    } else if (line.sign === "-") {
      if (paired > 0) [removed, paired] = [[], 0];
      removed.push(line);
    } else if (line.sign === " " || line.sign === "@") {
      [removed, paired] = [[], 0];
    }
  }
  return lines;
}

export function Patch({ text }: { text: string }) {
  const lines = useMemo(() => pair(withoutReturns(parse(text))), [text]);
  const draw = (batch: Line[]) => batch.map((line, index) => <PatchLine key={index} line={line} />);
  if (lines.length === 0) return null;
  return (
    <div class="patch">
      {lines.length <= BATCH_LINES ? (
        draw(lines)
      ) : (
        <LazyList items={lines} itemHeight={LINE_HEIGHT} batch={BATCH_LINES}>
          {draw}
        </LazyList>
      )}
    </div>
  );
}

function PatchLine({ line }: { line: Line }) {
  const Tag = line.sign === "+" ? "ins" : line.sign === "-" ? "del" : "span";
  const parts = useMemo(() => ownWords(line), [line]);
  return (
    <Tag data-number={line.number} data-sign={line.sign}>
      <span>
        {parts?.map(({ value, added, removed }, index) =>
          added || removed ? <mark key={index}>{value}</mark> : value,
        ) ?? <LongText text={line.text} />}
      </span>
    </Tag>
  );
}

/** None where the line has no counterpart that is much like it. */
function ownWords({ sign, text, other }: Line) {
  if (other === undefined || text.length + other.length > MAX_COMPARED_CHARS) return;
  const parts = sign === "+" ? compareWords(other, text) : compareWords(text, other);
  return parts?.filter((part) => (sign === "+" ? !part.removed : !part.added));
}
