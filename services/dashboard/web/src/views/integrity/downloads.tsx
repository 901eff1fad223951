import { signal } from "@preact/signals";
import { Download } from "lucide-preact";
import { api, send } from "../../api/client";
import { save, saveReceipt } from "../../api/download";
import { counted } from "../../format";
import { readMoment } from "../../moment";
import { useCaller } from "../../state/caller";
import { useAction } from "../../state/use-action";
import { ActionButton, Button, Form } from "../../ui/controls";
import { DownloadButton } from "../../ui/download";
import { Card } from "../../ui/layout";
import { Problem } from "../../ui/states";

/** A bundle's first line has its checkpoint, which is at most 1 MiB. */
const MAX_HEADER_BYTES = 2 ** 21;
const BUNDLED_ITEM = "deedlog.bundled";

/** That of the bundle which was downloaded last. No bundle extends a later checkpoint. */
const bundled = signal(sessionStorage.getItem(BUNDLED_ITEM));

/** The second line of a checkpoint. */
const sizeOf = (checkpoint: string) => Number(checkpoint.split("\n")[1]);

const saveCheckpoint = (checkpoint: string) => save(checkpoint, `checkpoint-${sizeOf(checkpoint)}.txt`);

async function saveBundle(file: Blob) {
  const [header = ""] = (await file.slice(0, MAX_HEADER_BYTES).text()).split("\n", 1);
  const checkpoint: string = JSON.parse(header).checkpoint;
  bundled.value = checkpoint;
  sessionStorage.setItem(BUNDLED_ITEM, checkpoint);
  save(file, `bundle-${sizeOf(checkpoint)}.jsonl`);
}

export function Downloads() {
  const { may } = useCaller();
  const bundle = (omit_content: boolean) => ({
    request: () => send("get", "/bundle", { query: { omit_content } }),
    onReceived: saveBundle,
  });
  const newest = async () => saveCheckpoint((await api.get("/checkpoint")).checkpoint);
  const fitting = async () => (bundled.value ? saveCheckpoint(bundled.value) : newest());
  const verifierKey = async () =>
    save(`${(await api.get("/checkpoint")).verifier_key}\n`, "verifier-key.txt");
  return (
    <Card title="Evidence">
      <p class="muted">
        An auditor need not trust this node. <code>deedlog verify</code> checks these files on any machine.
      </p>
      <div class="buttons">
        {may.read_content && <DownloadButton {...bundle(false)}>Bundle</DownloadButton>}
        {may.read_facts && <DownloadButton {...bundle(true)}>Bundle without content</DownloadButton>}
        <ActionButton icon={Download} work={fitting}>
          Checkpoint
        </ActionButton>
        <ActionButton icon={Download} work={verifierKey}>
          Verifier key
        </ActionButton>
      </div>
      {bundled.value && (
        <div class="buttons">
          <p class="muted grows">
            The checkpoint is the one that fits your bundle, of{" "}
            {counted(sizeOf(bundled.value), "entry", "entries")}. A newer one is for later bundles.
          </p>
          <ActionButton icon={Download} work={newest}>
            Newest checkpoint
          </ActionButton>
        </div>
      )}
      {may.read_facts ? (
        <ReceiptForm />
      ) : (
        <p class="muted">For the receipt of a call, open that call in Activity.</p>
      )}
    </Card>
  );
}

function ReceiptForm() {
  const receipt = useAction();
  async function download(typed: string) {
    const seq = Number(readMoment(typed));
    if (!Number.isSafeInteger(seq) || seq < 1) throw new Error(`“${typed}” is not the number of an entry.`);
    return saveReceipt(seq);
  }
  return (
    <>
      <Form class="buttons" onSubmit={(field) => receipt.run(() => download(field("seq")))}>
        <input name="seq" inputMode="numeric" aria-label="Entry number" placeholder="Entry number" required />
        <Button icon={Download} disabled={receipt.busy}>
          Receipt
        </Button>
      </Form>
      <Problem text={receipt.error} />
    </>
  );
}
