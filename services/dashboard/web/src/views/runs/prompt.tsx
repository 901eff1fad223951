import { useState } from "preact/hooks";
import { api } from "../../api/client";
import type { Turn, UndoStep } from "../../api/types";
import { never } from "../../state/node";
import { useLoad } from "../../state/use-load";
import { Button } from "../../ui/controls";
import { Await } from "../../ui/states";
import { LongText, Time } from "../../ui/text";
import { UndoLinks } from "./undo-links";

/** A turn has 4,096 bytes of its prompt, less what would be a part of a character. */
const CUT_BYTES = 4093;

export function Prompt({ turn, steps }: { turn: Turn; steps: UndoStep[] }) {
  const [isWhole, setIsWhole] = useState(false);
  const { number, prompt } = turn;
  const mayBeCut = new TextEncoder().encode(prompt ?? "").length >= CUT_BYTES;
  return (
    <div class="prompt">
      <div class="buttons">
        <h2>Turn {number}</h2>
        <span class="muted grows">
          <Time at={turn.started_at} />
        </span>
        <UndoLinks steps={steps} what="turn" which={`${number}`} scope={{ turn: number }} />
      </div>
      {isWhole ? (
        <WholePrompt seq={turn.seq} />
      ) : (
        <p class="prose">
          {prompt ?? <i class="muted">Its prompt was erased, or is not for this key to read.</i>}
        </p>
      )}
      {mayBeCut && !isWhole && (
        <div class="buttons">
          <Button onClick={() => setIsWhole(true)}>Show the whole prompt</Button>
        </div>
      )}
    </div>
  );
}

function WholePrompt({ seq }: { seq: number }) {
  const page = useLoad(
    seq,
    (signal) => api.get("/entries", { query: { from_seq: seq, limit: 1 }, signal }),
    never,
  );
  return (
    <Await loaded={page}>
      {({ entries }) => (
        <p class="prose">
          <LongText text={(entries[0]?.content as { prompt?: string } | undefined)?.prompt ?? ""} />
        </p>
      )}
    </Await>
  );
}
