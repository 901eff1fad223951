import { Check } from "lucide-preact";
import { api } from "../../api/client";
import type { ToolChange } from "../../api/types";
import { useMayChange } from "../../state/caller";
import { Badge } from "../../ui/badge";
import { ActionButton } from "../../ui/controls";
import { Patch } from "../../ui/patch";
import { Time, ToolName } from "../../ui/text";
import { Item } from "./item";

export function ChangedTool({ change: { tool, diff } }: { change: ToolChange }) {
  const mayAnswer = useMayChange().review;
  if (!tool) return null;
  // With the digest, what is approved is what was on the screen.
  const approve = async () => {
    await api.post("/tools/approve", { body: { name: tool.name, digest: tool.digest } });
    return `${tool.name} is pinned as it now is.`;
  };
  const about = (
    <>
      first seen <Time at={tool.seen_at} />
    </>
  );
  return (
    <Item title={<ToolName of={tool} />} badges={<Badge code={tool.state} />} about={about}>
      <Patch text={diff} />
      <div class="buttons">
        <span class="muted grows">
          A model reads this text as instructions. Approve only what you would tell it.
        </span>
        {mayAnswer && (
          <ActionButton icon={Check} kind="primary" work={approve}>
            Approve change
          </ActionButton>
        )}
      </div>
    </Item>
  );
}
