import { Download } from "lucide-preact";
import { api } from "../../api/client";
import { saveReceipt, saveStream, saveText } from "../../api/download";
import { useCaller } from "../../state/caller";
import { useAction } from "../../state/use-action";
import { ActionButton, Button, Form } from "../../ui/controls";
import { Card } from "../../ui/layout";
import { Problem } from "../../ui/states";

export function Downloads() {
  const { may } = useCaller();
  const receipt = useAction();
  const bundle = (omit_content: boolean) => () => saveStream("/bundle", { omit_content }, "bundle.jsonl");
  const checkpoint = async () => {
    const { checkpoint, size } = await api.get("/checkpoint");
    saveText(checkpoint, `checkpoint-${size}.txt`);
  };
  const verifierKey = async () =>
    saveText(`${(await api.get("/checkpoint")).verifier_key}\n`, "verifier-key.txt");
  return (
    <Card title="Evidence">
      <p class="muted">
        An auditor need not trust this node. <code>deedlog verify</code> checks these files on any machine.
      </p>
      <div class="buttons">
        {may.read_content && (
          <ActionButton icon={Download} work={bundle(false)}>
            Bundle
          </ActionButton>
        )}
        {may.read_facts && (
          <ActionButton icon={Download} work={bundle(true)}>
            Bundle without content
          </ActionButton>
        )}
        <ActionButton icon={Download} work={checkpoint}>
          Checkpoint
        </ActionButton>
        <ActionButton icon={Download} work={verifierKey}>
          Verifier key
        </ActionButton>
      </div>
      <Form class="buttons" onSubmit={(field) => receipt.run(() => saveReceipt(Number(field("seq"))))}>
        <input
          name="seq"
          type="number"
          min={1}
          aria-label="Entry number"
          placeholder="Entry number"
          required
        />
        <Button icon={Download} disabled={receipt.busy}>
          Receipt
        </Button>
      </Form>
      <Problem text={receipt.error} />
    </Card>
  );
}
