// What a run, a turn or a call did to each file.
import { ChevronDown, ChevronRight } from "lucide-preact";
import { useState } from "preact/hooks";
import { api } from "../../api/client";
import type { DiffedFile } from "../../api/types";
import { count, counted, sentence } from "../../format";
import { never } from "../../state/node";
import { useLoad } from "../../state/use-load";
import { nextOffset, usePages } from "../../state/use-pages";
import { Badge } from "../../ui/badge";
import { More } from "../../ui/controls";
import { Lazy } from "../../ui/lazy";
import { Patch } from "../../ui/patch";
import { Await, Notice } from "../../ui/states";
import { Path } from "../../ui/text";
import { type Scope, UndoLinks } from "./undo-links";

/** A file with more changed lines is folded at first. */
const MOST_UNFOLDED_LINES = 400;
const LINE_HEIGHT = 19.5;
const NAMED_UNSEEN = 3;

type Props = {
  runId: string;
  scope: Scope;
  /** What to say where no file was changed. */
  none?: string;
};

export function ChangedFiles({ runId, scope, none }: Props) {
  const query = { run_id: runId, ...scope };
  const pages = usePages(query, async (offset: number | undefined, signal) => {
    const page = await api.get("/diff", { query: { ...query, offset }, signal });
    return { ...page, next: nextOffset(offset ?? 0, page.files, page.total) };
  });
  return (
    <Await loaded={pages}>
      {(loaded) => {
        const { total, unseen } = loaded[0];
        const files = loaded.flatMap((page) => page.files);
        return (
          <div class="stack files">
            <p class="muted">
              {total > 0 ? `${counted(total, "file")} changed` : unseen.length === 0 && none}
            </p>
            {unseen.length > 0 && <Unseen calls={unseen} />}
            {files.map((file, offset) => (
              <File key={file.path} file={file} runId={runId} scope={scope} offset={offset} />
            ))}
            <More of={pages}>Show more of the {counted(total - files.length, "file")} left</More>
          </div>
        );
      }}
    </Await>
  );
}

function Unseen({ calls }: { calls: string[] }) {
  const lines = calls.map((what) => <p key={what}>Not shown: {what}</p>);
  return (
    <Notice tone="amber">
      {lines.slice(0, NAMED_UNSEEN)}
      {lines.length > NAMED_UNSEEN && (
        <details>
          <summary>More calls that are not shown</summary>
          {lines.slice(NAMED_UNSEEN)}
        </details>
      )}
    </Notice>
  );
}

type FileProps = { file: DiffedFile; runId: string; scope: Scope; offset: number };

function File(props: FileProps) {
  const { file, scope } = props;
  const { patch, added, removed, absolute_path } = file;
  const [isOpen, setIsOpen] = useState(patch != null && added + removed <= MOST_UNFOLDED_LINES);
  const Chevron = isOpen ? ChevronDown : ChevronRight;
  const notes = [
    file.is_binary && "It is no text, so its lines are not shown.",
    file.left_out && sentence(file.left_out),
    file.has_others_edit && "It is shown with an edit that someone else made between two calls.",
    /^new mode (\d+)/m
      .exec(patch?.split("\n@@", 1)[0] ?? "")?.[1]
      ?.replace(/^100(.*)/, "Its mode became $1."),
  ].filter(Boolean);
  return (
    <div class="file">
      <div class="call-head">
        <button type="button" aria-expanded={isOpen} onClick={() => setIsOpen(!isOpen)}>
          <Chevron size={14} />
          <span class="about">
            {file.old_path && (
              <>
                <Path path={file.old_path} /> →{" "}
              </>
            )}
            <Path path={file.path} />
          </span>
        </button>
        {file.change !== "changed" && <Badge code={file.change} />}
        {file.redoable && <Badge code="undone" label={file.undoable ? "partly undone" : "undone"} />}
        {added > 0 && (
          <span class="lines" data-tone="green">
            +{count(added)}
          </span>
        )}
        {removed > 0 && (
          <span class="lines" data-tone="red">
            −{count(removed)}
          </span>
        )}
        {absolute_path && (
          <UndoLinks steps={[file]} what="file" which={file.path} scope={{ ...scope, file: absolute_path }} />
        )}
      </div>
      {isOpen && notes.length > 0 && <p class="muted">{notes.join(" ")}</p>}
      {isOpen &&
        (patch == null ? (
          <LongPatch {...props} />
        ) : (
          <Lazy estimatedHeight={(added + removed) * LINE_HEIGHT}>{() => <Patch text={patch} />}</Lazy>
        ))}
    </div>
  );
}

/** A page of files leaves out a long patch. */
function LongPatch({ file, runId, scope, offset }: FileProps) {
  const query = { run_id: runId, ...scope, offset, whole: true };
  const page = useLoad(
    file.path,
    (signal) => api.get("/diff", { query, signal }),
    never,
    `${offset} ${file.added} ${file.removed}`,
  );
  return (
    <Await loaded={page}>
      {({ files: [found] }) => found?.path === file.path && <Patch text={found.patch ?? ""} />}
    </Await>
  );
}
