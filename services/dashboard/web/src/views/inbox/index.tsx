import { CheckCheck, ListX } from "lucide-preact";
import { useContext, useState } from "preact/hooks";
import { Button, More, Tabs } from "../../ui/controls";
import { Heading } from "../../ui/layout";
import { Await, Empty } from "../../ui/states";
import { OpenRow } from "../activity/detail";
import { CountsContext, type Kind, totalOf } from "./counts";
import { hasLeft, usePlaces } from "./entries";
import { Slot, waits } from "./slot";

const KINDS: Kind[] = ["Calls", "Tools", "Memories"];

export function InboxView() {
  const counts = useContext(CountsContext);
  const [tab, setTab] = useState<Kind | "All">("All");
  const [round, setRound] = useState(0);
  const places = usePlaces(tab === "All" ? KINDS : [tab], round);
  return (
    <div class="narrow stack">
      <Heading title="Inbox">What waits for a person. Each answer is recorded under your name.</Heading>
      <div class="buttons apart">
        <Tabs
          label="Kind"
          value={tab}
          options={["All", ...KINDS]}
          countOf={(tab) => (tab === "All" ? totalOf(counts) : counts[tab])}
          onChange={setTab}
        />
        <Button icon={ListX} disabled={!places.data?.some(hasLeft)} onClick={() => setRound(round + 1)}>
          Clear answered
        </Button>
      </div>
      <Await loaded={places}>
        {(loaded) => (
          <>
            {loaded.map((place) => (
              <Slot key={`${round} ${place.key}`} place={place} />
            ))}
            <More of={places}>Show more</More>
            {!places.more && !loaded.some(waits) && <NothingWaits />}
          </>
        )}
      </Await>
      <OpenRow />
    </div>
  );
}

function NothingWaits() {
  return (
    <Empty icon={CheckCheck} title="Nothing waits for you">
      <p>
        Held calls, tools that have changed and memories to review come here. To hold destructive calls, set:
      </p>
      <pre class="code">{'"approval": { "require_for": ["destructive"] }'}</pre>
    </Empty>
  );
}
