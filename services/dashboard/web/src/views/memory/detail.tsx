import { EyeOff, Pencil, Undo2 } from "lucide-preact";
import { useState } from "preact/hooks";
import { api } from "../../api/client";
import type { Audit, Memory, Revision } from "../../api/types";
import { count, words } from "../../format";
import { useCaller } from "../../state/caller";
import { go, link, linkHere } from "../../state/route";
import { useLoad } from "../../state/use-load";
import { Badge } from "../../ui/badge";
import { ActionButton, Ask, Button } from "../../ui/controls";
import { Drawer } from "../../ui/drawer";
import { Facts, Section } from "../../ui/layout";
import { Await } from "../../ui/states";
import { Time, WordDiff } from "../../ui/text";
import { Trace } from "../runs/trace";
import { Labels, outcome, TextField } from "./parts";

export function MemoryDrawer({ id, as_of }: { id: string; as_of?: string }) {
  const audit = useLoad([id, as_of], (signal) =>
    api.get("/memory/{id}", { path: { id }, query: { as_of }, signal }),
  );
  return (
    <Drawer title={audit.data?.memory?.title ?? "Memory"} onClose={() => go(linkHere({ id: "" }))}>
      <Await loaded={audit}>
        {(audit) => audit.memory && <Detail audit={audit} memory={audit.memory} isPast={!!as_of} />}
      </Await>
    </Drawer>
  );
}

function Detail({ audit, memory, isPast }: { audit: Audit; memory: Memory; isPast: boolean }) {
  const { may } = useCaller();
  const other = (id?: string | null) => id && <a href={link("memory", { id })}>{id}</a>;
  return (
    <>
      <p class="prose statement">{memory.canonical_text ?? <i class="muted">Its text is gone.</i>}</p>
      <div class="buttons">
        <Badge code={memory.status} />
        <Labels memory={memory} />
      </div>
      {!isPast && <Changes memory={memory} />}
      <Section title="Revisions">
        <ol class="timeline">
          {audit.revisions.toReversed().map((revision) => (
            <Step
              key={revision.revision}
              revision={revision}
              canReturn={!isPast && revision.revision < memory.revision}
            />
          ))}
        </ol>
      </Section>
      <Section title="Provenance">
        {audit.provenance_links.map((from) => (
          <Facts
            key={from.seq}
            of={{
              Author: memory.author,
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

const undo = async (memory_id: string, to_revision?: number) =>
  outcome(await api.post("/memory/undo", { body: { memory_id, to_revision } }));

function Changes({ memory }: { memory: Memory }) {
  // The revision is that which the person had before them when they began.
  const [asked, setAsked] = useState<{ to: "correct" | "forget"; revision: number }>();
  const ask = (to: "correct" | "forget") => () => setAsked({ to, revision: memory.revision });
  const [memory_id, onClose] = [memory.id, () => setAsked(undefined)];
  const reason = (
    <label>
      Reason (optional)
      <input name="reason" />
    </label>
  );
  if (asked?.to === "correct") {
    const correct = async (field: (name: string) => string) => {
      const body = {
        memory_id,
        canonical_text: field("text"),
        reason: field("reason"),
        expected_revision: asked.revision,
      };
      return outcome(await api.post("/memory/correct", { body }));
    };
    return (
      <Ask verb="Save correction" work={correct} onClose={onClose}>
        <TextField memory={memory} />
        {reason}
      </Ask>
    );
  }
  if (asked?.to === "forget") {
    const forget = async (field: (name: string) => string) =>
      outcome(await api.post("/memory/forget", { body: { memory_id, reason: field("reason") } }));
    return (
      <Ask verb="Forget it" danger work={forget} onClose={onClose}>
        <p>No agent will see this memory again. You can restore it until it is erased.</p>
        {reason}
      </Ask>
    );
  }
  if (memory.status.startsWith("pending")) return <a href={link("inbox")}>Answer it in the inbox</a>;
  const isForgotten = memory.status === "forgotten";
  return (
    <div class="buttons">
      {memory.status === "active" && (
        <Button icon={Pencil} onClick={ask("correct")}>
          Correct
        </Button>
      )}
      {(memory.status === "active" || isForgotten) && (
        <ActionButton icon={Undo2} work={() => undo(memory_id)}>
          {isForgotten ? "Restore" : "Undo last change"}
        </ActionButton>
      )}
      {!isForgotten && (
        <Button icon={EyeOff} onClick={ask("forget")}>
          Forget
        </Button>
      )}
    </div>
  );
}

function Step({ revision, canReturn }: { revision: Revision; canReturn: boolean }) {
  const { text_before: before, text_after: after } = revision;
  return (
    <li>
      <header>
        <b>
          {revision.revision}. {revision.operation}
        </b>
        <span class="muted">
          by <bdi>{revision.actor}</bdi>, <Time at={revision.timestamp} />, entry {count(revision.seq)}
        </span>
        {canReturn && revision.status === "active" && (
          <ActionButton kind="quiet" icon={Undo2} work={() => undo(revision.memory_id, revision.revision)}>
            Go back to this
          </ActionButton>
        )}
      </header>
      {after && after !== before && <WordDiff before={before ?? after} after={after} />}
      {revision.reason && <blockquote class="prose">{revision.reason}</blockquote>}
    </li>
  );
}
