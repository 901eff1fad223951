import { api } from "../../api/client";
import type { Audit, Memory, Revision } from "../../api/types";
import { count, words } from "../../format";
import { useCaller, useMayChange } from "../../state/caller";
import { go, link, linkHere } from "../../state/route";
import { useLoad } from "../../state/use-load";
import { Badge } from "../../ui/badge";
import { Drawer } from "../../ui/drawer";
import { Facts, Section } from "../../ui/layout";
import { Await } from "../../ui/states";
import { LongText, Time, WordDiff } from "../../ui/text";
import { Trace } from "../runs/trace";
import { Changes, Undo } from "./changes";
import { hasMadeTitle, Labels, Retitled } from "./parts";

export function MemoryDrawer({ id, as_of }: { id: string; as_of?: string }) {
  const audit = useLoad([id, as_of], (signal) =>
    api.get("/memory/{id}", { path: { id }, query: { as_of }, signal }),
  );
  return (
    <Drawer title={audit.data?.memory?.title ?? "Memory"} onClose={() => go(linkHere({ id: "" }))}>
      <Await loaded={audit}>
        {(audit) => audit.memory && <Detail audit={audit} memory={audit.memory} />}
      </Await>
    </Drawer>
  );
}

function Detail({ audit, memory }: { audit: Audit; memory: Memory }) {
  const { may } = useCaller();
  const other = (id?: string | null) => id && <a href={link("memory", { id })}>{id}</a>;
  return (
    <>
      <p class="prose statement">
        {memory.canonical_text ? (
          <LongText text={memory.canonical_text} />
        ) : (
          <i class="muted">Its text is gone.</i>
        )}
      </p>
      <div class="buttons">
        <Badge code={memory.status} />
        <Labels memory={memory} />
        <span class="muted">
          by <bdi>{memory.author}</bdi>
        </span>
      </div>
      <Changes memory={memory} />
      <Section title="Revisions">
        <ol class="timeline">
          {audit.revisions.toReversed().map((revision) => (
            <Step
              key={revision.revision}
              revision={revision}
              earlier={audit.revisions[revision.revision - 2]}
              memory={memory}
            />
          ))}
        </ol>
      </Section>
      <Section title="Provenance">
        {audit.provenance_links.map((from) => (
          <Facts
            key={from.seq}
            of={{
              "First author": from.author,
              Source: [words(from.source_type), from.source_title].filter(Boolean).join(": "),
              References: from.source_refs.length > 0 && (
                <span class="prose">{from.source_refs.join("\n")}</span>
              ),
              Quote: from.quote && <blockquote class="prose">{from.quote}</blockquote>,
              "Replaced by": other(memory.superseded_by),
              Entry: count(from.seq),
              Id: <code>{memory.id}</code>,
            }}
          />
        ))}
      </Section>
      {may.read_facts && (
        <Section title="What followed it">
          <Trace of={{ memory_id: memory.id }} />
        </Section>
      )}
    </>
  );
}

function Step({ revision, earlier, memory }: { revision: Revision; earlier?: Revision; memory: Memory }) {
  const { text_before: before, text_after: after, actor, author } = revision;
  const mayChange = useMayChange().review;
  const undo = memory.choices?.undos.find((undo) => undo.to_revision === revision.revision);
  return (
    <li>
      <header>
        <b>
          {revision.revision}. {revision.operation}
        </b>
        <span class="muted">
          by <bdi>{actor}</bdi>, <Time at={revision.timestamp} />, entry {count(revision.seq)}
        </span>
      </header>
      {after && after !== before && (
        <>
          <WordDiff before={before ?? after} after={after} />
          {author !== actor && (
            <p class="muted">
              Written by <bdi>{author}</bdi>
            </p>
          )}
        </>
      )}
      {!hasMadeTitle(revision.title, after) && <Retitled before={earlier?.title} after={revision.title} />}
      {revision.reason && <blockquote class="prose">{revision.reason}</blockquote>}
      {mayChange && undo && (
        <div class="buttons">
          <Undo key={undo.digest} memory={memory} undo={undo} label="Go back to this" />
        </div>
      )}
    </li>
  );
}
