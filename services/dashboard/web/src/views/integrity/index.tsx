import type { Status } from "../../api/types";
import { count, counted } from "../../format";
import { useCaller } from "../../state/caller";
import { status } from "../../state/node";
import { Dot } from "../../ui/badge";
import { Card, Facts, Heading, Tile } from "../../ui/layout";
import { Await } from "../../ui/states";
import { Downloads } from "./downloads";
import { Verify } from "./verify";

export function IntegrityView() {
  const { may } = useCaller();
  return (
    <>
      <Heading title="Integrity">
        How much of the record is safe, signed and copied, and the means to prove it.
      </Heading>
      <Await loaded={{ data: status.value }}>
        {(node) => (
          <>
            <Sizes node={node} />
            <div class="columns">
              <div class="stack">
                {may.read_facts && <Verify />}
                <Downloads />
              </div>
              <div class="stack">
                <Copies node={node} />
                <About node={node} />
              </div>
            </div>
          </>
        )}
      </Await>
    </>
  );
}

function Sizes({ node }: { node: Status }) {
  const witnessed = node.witnesses.length ? Math.min(...node.witnesses.map(({ size }) => size)) : undefined;
  const tile = (label: string, size: number | undefined, hint: string) => (
    <Tile
      label={label}
      value={size === undefined ? "–" : count(size)}
      tone={size === undefined ? "grey" : size >= node.size ? "green" : "amber"}
      hint={hint}
    />
  );
  return (
    <div class="tiles">
      {tile("Synced", node.synced, "on this disk")}
      {tile("Committed", node.size, "acknowledged and shown")}
      {tile("Signed", node.signed, "under a checkpoint")}
      {tile(
        "Witnessed",
        witnessed,
        witnessed === undefined ? "no witness is configured" : "cosigned by every witness",
      )}
    </div>
  );
}

function Copies({ node }: { node: Status }) {
  const copies = [
    ...node.projections.map((view) => ({ kind: "projection", problem: null, ...view })),
    ...(node.nats ? [{ kind: "relay", name: node.nats.stream, ...node.nats }] : []),
    ...node.followers.map((follower) => ({ kind: "follower", ...follower })),
    ...node.witnesses.map((witness) => ({ kind: "witness", seq: witness.size, ...witness })),
  ];
  const absent = [!node.nats && "relay", node.followers.length === 0 && "follower"].filter(Boolean);
  return (
    <Card title="What follows the ledger">
      <ul class="copies">
        {copies.map(({ kind, name, seq, problem }) => {
          const lag = Math.max(node.size - seq, 0);
          return (
            <li key={`${kind} ${name}`}>
              <b>{name}</b>
              <span class="muted">{kind}</span>
              <Dot
                code={problem ? "error" : lag ? "waiting" : "ok"}
                label={lag ? `${count(lag)} behind` : "up to date"}
              />
              {problem && <small>{problem}</small>}
            </li>
          );
        })}
      </ul>
      {absent.length > 0 && <p class="muted">This node has no {absent.join(" and no ")}.</p>}
    </Card>
  );
}

function About({ node }: { node: Status }) {
  const { cluster } = node;
  return (
    <Card title="This node">
      <Facts
        of={{
          Role: node.role,
          Cluster: cluster && `${cluster.member}, epoch ${cluster.epoch}, ${cluster.ack} acknowledgement`,
          Leader: cluster?.leader,
          Problem: cluster?.problem,
          Origin: <code>{node.origin}</code>,
          Version: node.version,
          Process: `${node.pid}${node.background ? ", in the background" : ""}`,
          "Erasures owed": node.erasures_owed > 0 && count(node.erasures_owed),
          "Search model": node.search_problem ?? node.search_model,
          "To embed": !!node.embedding_backlog && counted(node.embedding_backlog, "text"),
        }}
      />
    </Card>
  );
}
