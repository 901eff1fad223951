// Spells out the characters that could hide or reorder what a person reads.
import { options } from "preact";

// Emoji, and words of some scripts, are written with invisible characters. There they show.
const EMOJI = String.raw`\p{Extended_Pictographic}[\p{Emoji_Modifier}\uFE0F]?`;
const KEYCAP = String.raw`[0-9#*]\uFE0F\u20E3`;
const JOINED = String.raw`[\u0620-\u065F\u066E-\u06D3\u0900-\u0DFF][\u200C\u200D]`;
const HIDDEN = String.raw`(?![\n\t])[\p{Cc}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}\uFFF9-\uFFFB]`;
const VISIBLE_OR_HIDDEN = new RegExp(
  String.raw`${EMOJI}(?:\u200D${EMOJI})*|${KEYCAP}|${JOINED}|(${HIDDEN})`,
  "gu",
);

export const unhidden = (text: string) =>
  text.replace(VISIBLE_OR_HIDDEN, (visible, hidden?: string) =>
    hidden ? `\\u{${hidden.codePointAt(0)?.toString(16)}}` : visible,
  );

/** Has every text that the page draws pass through `unhidden`, so that no view can forget to. */
export function unhideAllText() {
  const next = options.vnode;
  options.vnode = (vnode) => {
    // The props of a text's node are that text.
    const node: { props: unknown } = vnode;
    if (typeof node.props === "string") node.props = unhidden(node.props);
    const labelled = vnode.props as { "aria-label"?: unknown };
    if (typeof labelled["aria-label"] === "string") labelled["aria-label"] = unhidden(labelled["aria-label"]);
    next?.(vnode);
  };
}
