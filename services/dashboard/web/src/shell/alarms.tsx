// What a person must know, whichever view they are in.
import { Eye, ShieldAlert, Unplug } from "lucide-preact";
import { follows, reachable, status } from "../state/node";
import { link, route } from "../state/route";
import { failure } from "../state/verification";
import { Notice, Problem } from "../ui/states";

export function Alarms() {
  const node = status.value;
  return (
    <>
      <Problem text={node?.failure && `The ledger takes no writes: ${node.failure}`} />
      {failure.value && route.value.view !== "integrity" && (
        <Notice tone="red" icon={ShieldAlert}>
          <p>
            The last check found that the record does not verify.{" "}
            <a href={link("integrity")}>See what it found</a>
          </p>
        </Notice>
      )}
      {follows.value && (
        <Notice tone="blue" icon={Eye}>
          <p>
            This node is a follower, so you can only look here. To approve, undo or change anything, open the
            leader's page.
          </p>
        </Notice>
      )}
      {!reachable.value && (
        <p class="notice floating" data-tone="amber" role="alert">
          <Unplug size={16} />
          <span>
            The node does not answer, so this may be out of date. The page goes on by itself once it is back;{" "}
            <code>deedlog dashboard</code> starts it.
          </span>
        </p>
      )}
    </>
  );
}
