import { send } from "./client";

/** Long enough for the browser to have begun saving. */
const KEEP_URL_MS = 60_000;

export function save(file: Blob | string, name: string) {
  const href = URL.createObjectURL(new Blob([file], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), KEEP_URL_MS);
}

export async function saveReceipt(seq: number) {
  const response = await send("get", "/receipts/{seq}", { path: { seq } });
  save(await response.text(), `receipt-${seq}.tlog-proof`);
}

/** The whole of a file, which the browser keeps on disk where it is large. Half a file is an error. */
export async function receive(response: Response, onProgress: (bytes: number) => void): Promise<Blob> {
  let bytes = 0;
  const counter = new TransformStream<Uint8Array, Uint8Array>({
    transform(piece, onward) {
      bytes += piece.length;
      onProgress(bytes);
      onward.enqueue(piece);
    },
  });
  return new Response(response.body?.pipeThrough(counter)).blob().catch(() => {
    throw new Error(
      "The download broke off, so nothing was saved. Try again; if it recurs, verify the record.",
    );
  });
}
