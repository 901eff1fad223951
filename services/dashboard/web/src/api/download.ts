import { api, send, urlOf } from "./client";

function save(href: string, download: string) {
  Object.assign(document.createElement("a"), { href, download }).click();
}

export function saveText(text: string, name: string) {
  const url = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
  save(url, name);
  URL.revokeObjectURL(url);
}

export async function saveReceipt(seq: number) {
  const response = await send("get", "/receipts/{seq}", { path: { seq } });
  saveText(await response.text(), `receipt-${seq}.tlog-proof`);
}

/** For a file of any size: the browser writes it to disk as it comes. */
export async function saveStream(
  route: "/bundle" | "/activity/export",
  query: Record<string, string | boolean>,
  name: string,
) {
  const { token } = await api.post("/tokens", { body: { purpose: "download" } });
  save(urlOf(route, { ...query, token }), name);
}
