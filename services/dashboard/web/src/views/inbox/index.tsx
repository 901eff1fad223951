import { CheckCheck } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useContext } from "preact/hooks";
import { count } from "../../format";
import { Heading, Section } from "../../ui/layout";
import { Await, Empty } from "../../ui/states";
import { OpenRow } from "../activity/detail";
import { ChangedTool } from "./changed-tool";
import { type Contents, InboxContext, waitingIn } from "./contents";
import { HeldCall } from "./held-call";
import { WaitingMemory } from "./waiting-memory";

export function InboxView() {
  return (
    <div class="narrow stack">
      <Heading title="Inbox">What waits for a person. Each answer is recorded under your name.</Heading>
      <Await loaded={useContext(InboxContext)}>{(contents) => contents && <Queues {...contents} />}</Await>
      <OpenRow />
    </div>
  );
}

function Queues(contents: Contents) {
  const { calls, tools, memories } = contents;
  if (waitingIn(contents) === 0) {
    return (
      <Empty icon={CheckCheck} title="Nothing waits for you">
        <p>
          Held calls, tools that have changed and memories to review come here. To hold destructive calls,
          set:
        </p>
        <pre class="code">{'"approval": { "require_for": ["destructive"] }'}</pre>
      </Empty>
    );
  }
  return (
    <>
      <Queue title="Held calls" more={calls.total > calls.approvals.length}>
        {calls.approvals.map((call) => (
          <HeldCall key={call.id} call={call} />
        ))}
      </Queue>
      <Queue title="Changed tools" more={tools.total > tools.changes.length}>
        {tools.changes.map((change) => (
          <ChangedTool
            key={`${change.tool?.name} ${change.tool?.server_id} ${change.tool?.digest}`}
            change={change}
          />
        ))}
      </Queue>
      <Queue title="Memories" more={memories.next_cursor != null}>
        {memories.memories.map((memory) => (
          <WaitingMemory key={memory.id} memory={memory} />
        ))}
      </Queue>
    </>
  );
}

function Queue({ title, more, children }: { title: string; more: boolean; children: ComponentChildren[] }) {
  if (children.length === 0) return null;
  return (
    <Section title={`${title} · ${count(children.length)}${more ? "+" : ""}`}>
      {children}
      {more && <p class="muted">More follow once these are answered.</p>}
    </Section>
  );
}
