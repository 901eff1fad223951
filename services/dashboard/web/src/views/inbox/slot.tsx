import { useLayoutEffect, useRef } from "preact/hooks";
import { link } from "../../state/route";
import { Unsaved } from "../memory/editor";
import { AnsweredCall } from "./answered-call";
import { ChangedTool } from "./changed-tool";
import type { Entry, Place } from "./entries";
import { HeldCall } from "./held-call";
import { useSteady } from "./use-steady";
import { WaitingMemory } from "./waiting-memory";

export const waits = ({ entry }: Place) =>
  !!entry && (entry.kind !== "Calls" || entry.call.state === "pending");

/** A card, and then a note of the same height, so that no other card takes its place under the pointer. */
export function Slot({ place }: { place: Place }) {
  const box = useRef<HTMLDivElement>(null);
  const phase = waits(place) || (place.entry?.kind === "Calls" && place.entry.call.state);
  useSteady(box);
  const kept = useRef({ phase, hadFocus: false });
  if (kept.current.phase !== phase) {
    const hadFocus = !!box.current?.contains(document.activeElement);
    kept.current = { phase, hadFocus };
  }
  useLayoutEffect(() => {
    if (kept.current.hadFocus) box.current?.focus({ preventScroll: true });
  }, [phase]);
  return (
    <div class="slot" ref={box} data-item tabIndex={-1}>
      {place.entry && waits(place) ? <Waiting entry={place.entry} /> : <Settled place={place} />}
    </div>
  );
}

function Waiting({ entry }: { entry: Entry }) {
  if (entry.kind === "Calls") return <HeldCall call={entry.call} />;
  return entry.kind === "Tools" ? (
    <ChangedTool change={entry.change} />
  ) : (
    <WaitingMemory memory={entry.memory} />
  );
}

function Settled({ place: { kind, id, entry } }: { place: Place }) {
  return (
    <div class="settled stack">
      {kind === "Calls" && <AnsweredCall id={id} call={entry?.kind === "Calls" ? entry.call : undefined} />}
      {kind === "Tools" && (
        <p>This change of {id} no longer waits. If the tool has changed again, it has a new card below.</p>
      )}
      {kind === "Memories" && (
        <>
          <p>
            This <a href={link("memory", { id })}>memory</a> was answered, or has changed. If it still waits,
            it has a new card below.
          </p>
          <Unsaved id={id} />
        </>
      )}
    </div>
  );
}
