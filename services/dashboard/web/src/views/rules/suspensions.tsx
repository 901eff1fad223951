import { CirclePause, Play } from "lucide-preact";
import { useState } from "preact/hooks";
import { api } from "../../api/client";
import type { Suspension } from "../../api/types";
import { useMayChange } from "../../state/caller";
import { never } from "../../state/node";
import { link, replace, route } from "../../state/route";
import { useLoad } from "../../state/use-load";
import { Ask, Button, Select } from "../../ui/controls";
import { Card } from "../../ui/layout";
import { Notice } from "../../ui/states";
import { Time } from "../../ui/text";

type Target = Pick<Suspension, "agent" | "run_id">;

const nameOf = ({ agent, run_id }: Target) =>
  agent ? `the agent ${agent}` : run_id ? `the run ${run_id}` : "every agent";

export function Suspensions({ standing, behind }: { standing: Suspension[]; behind: string[] }) {
  const mayChange = useMayChange().administer;
  // Another view may send a person here with an agent in mind.
  const { agent } = route.value.params;
  const [isAsking, setIsAsking] = useState(!!agent);
  const close = () => {
    setIsAsking(false);
    replace(link("rules"));
  };
  const suspend = mayChange && !isAsking && (
    <Button icon={CirclePause} onClick={() => setIsAsking(true)}>
      Suspend…
    </Button>
  );
  return (
    <Card title="Suspensions" aside={suspend}>
      {mayChange && isAsking && <Suspend agent={agent} onClose={close} />}
      {standing.length === 0 && <p class="muted">Nobody is suspended.</p>}
      <ul class="lined">
        {standing.map((suspension) => (
          <Standing key={suspension.seq} suspension={suspension} />
        ))}
      </ul>
      {behind.length > 0 && (
        <Notice tone="amber">
          <p>
            These gateways have not fetched the last change, and make no call until they have:{" "}
            {behind.join(", ")}
          </p>
        </Notice>
      )}
    </Card>
  );
}

function Suspend({ agent, onClose }: { agent?: string; onClose: () => void }) {
  const [kind, setKind] = useState("agent");
  const known = useLoad("agents", (signal) => api.get("/activity/summary", { signal }), never).data
    ?.top_agents;
  async function suspend(field: (name: string) => string) {
    const target: Target = kind === "all" ? {} : { [kind]: field("name") };
    const body = {
      agent: target.agent ?? "",
      run_id: target.run_id ?? "",
      all: kind === "all",
      reason: field("reason"),
    };
    await api.post("/suspend", { body });
    return `Suspended ${nameOf(target)}.`;
  }
  return (
    <Ask verb="Suspend" danger work={suspend} onClose={onClose}>
      <p>Its calls are refused from now on, until you resume it. A call that is running goes on.</p>
      <div class="fields">
        <Select
          label="Whom"
          value={kind}
          options={{ agent: "An agent", run_id: "A run", all: "Every agent" }}
          onChange={setKind}
        />
        {kind !== "all" && (
          <label>
            Name
            <input
              name="name"
              list={kind === "agent" ? "agents" : undefined}
              defaultValue={agent ?? ""}
              required
            />
          </label>
        )}
        <label class="grows">
          Reason, which the agent is told (optional)
          <input name="reason" />
        </label>
      </div>
      <datalist id="agents">
        {known?.map(({ name }) => (
          <option key={name} value={name} />
        ))}
      </datalist>
    </Ask>
  );
}

function Standing({ suspension }: { suspension: Suspension }) {
  const mayChange = useMayChange().administer;
  const [isAsking, setIsAsking] = useState(false);
  const name = nameOf(suspension);
  const query = { agent: suspension.agent ?? "", run_id: suspension.run_id ?? "", limit: 1 };
  const calls = useLoad(query, (signal) => api.get("/activity", { query, signal })).data;
  const isUnknown = calls?.total === 0 && !!(query.agent || query.run_id);
  async function resume() {
    await api.post("/resume", { body: { seq: suspension.seq } });
    return `Resumed ${name}.`;
  }
  return (
    <li class="stack">
      <div class="buttons">
        <p class="grows">
          <b>Suspended: {name}</b>{" "}
          <span class="muted">
            by {suspension.suspended_by}, since <Time at={suspension.since} />
          </span>
        </p>
        {mayChange && !isAsking && (
          <Button icon={Play} onClick={() => setIsAsking(true)}>
            Resume…
          </Button>
        )}
      </div>
      {isUnknown && (
        <Notice tone="amber">
          <p>
            No call of that name is on record, so this may stop nobody. An agent's name is in the Agent column
            of Activity.
          </p>
        </Notice>
      )}
      {suspension.reason && <blockquote class="prose">{suspension.reason}</blockquote>}
      {isAsking && (
        <Ask verb="Resume" work={resume} onClose={() => setIsAsking(false)}>
          <p>This ends the suspension of {name}, and no other.</p>
        </Ask>
      )}
    </li>
  );
}
