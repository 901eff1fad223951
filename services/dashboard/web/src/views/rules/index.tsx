import { api } from "../../api/client";
import type { RuleList } from "../../api/types";
import { changesAndTicks } from "../../state/node";
import { useLoad } from "../../state/use-load";
import { Badge } from "../../ui/badge";
import { Card, Heading } from "../../ui/layout";
import { Await } from "../../ui/states";
import { Path, Time } from "../../ui/text";
import { Suspensions } from "./suspensions";

const TITLES: Record<string, string> = {
  guard: "Guards for coding agents",
  config: "Config",
  published: "Published policy",
};

export function RulesView() {
  const controls = useLoad("controls", (signal) => api.get("/controls", { signal }));
  // A config changes with no entry.
  const rules = useLoad("rules", (signal) => api.get("/rules", { signal }), changesAndTicks);
  const policy = controls.data?.policy;
  const aside = ({ source, file }: RuleList) =>
    source === "published" && policy ? (
      <span class="muted">
        version {policy.version}, by {policy.published_by} at <Time at={policy.published_at} />
      </span>
    ) : (
      file && <Path path={file} />
    );
  return (
    <div class="narrow stack">
      <Heading title="Rules">What is refused or held, and who is stopped.</Heading>
      <Await loaded={controls}>
        {(controls) => <Suspensions standing={controls.suspensions} behind={controls.gateways_behind} />}
      </Await>
      <Await loaded={rules}>
        {({ lists }) =>
          lists.toReversed().map((list) => (
            <Card key={`${list.source} ${list.file}`} title={TITLES[list.source]} aside={aside(list)}>
              <Rules list={list} />
            </Card>
          ))
        }
      </Await>
      <p class="muted">
        A gateway or a hook with a config of its own obeys that too. <code>deedlog rules publish FILE</code>{" "}
        sets a policy for all of them.
      </p>
    </div>
  );
}

function Rules({ list: { rules, require_for, source } }: { list: RuleList }) {
  if (rules.length + require_for.length === 0) {
    return <p class="muted">{source === "guard" ? "They are switched off." : "It has no rules."}</p>;
  }
  return (
    <ul class="lined">
      {require_for.length > 0 && (
        <li>
          <Badge code="hold" /> Approval is required for <b>{require_for.join(", ")}</b>
        </li>
      )}
      {rules.map(({ name, action, message, when }) => (
        <li key={name} class="stack">
          <p>
            <Badge code={action} /> <b>{name}</b> <span class="muted">{message}</span>
          </p>
          <pre class="code">{when}</pre>
        </li>
      ))}
    </ul>
  );
}
