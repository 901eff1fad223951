import { Download } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { receive } from "../api/download";
import { count } from "../format";
import { ActionButton } from "./controls";

type Props = {
  request: () => Promise<Response>;
  onReceived: (file: Blob) => unknown;
  children: ComponentChildren;
};

/** Shows how much of a large file has come, and says so where it fails. */
export function DownloadButton({ request, onReceived, children }: Props) {
  const [megabytes, setMegabytes] = useState(0);
  async function download() {
    try {
      await onReceived(await receive(await request(), (bytes) => setMegabytes(Math.floor(bytes / 1e6))));
    } finally {
      setMegabytes(0);
    }
  }
  return (
    <ActionButton icon={Download} work={download}>
      {children}
      {megabytes > 0 && ` · ${count(megabytes)} MB`}
    </ActionButton>
  );
}
