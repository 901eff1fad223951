import { X } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { Button } from "./controls";

type Props = { title: ComponentChildren; onClose: () => void; children: ComponentChildren };

/** A panel over the view. Escape and a click outside close it, and the focus goes back. */
export function Drawer({ title, onClose, children }: Props) {
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => dialog.current?.showModal(), []);
  return (
    // biome-ignore lint/a11y/useKeyWithClickEvents: a modal dialog closes on Escape by itself
    <dialog
      class="drawer"
      ref={dialog}
      aria-labelledby="drawer-title"
      onClose={onClose}
      onClick={(event) => event.target === dialog.current && dialog.current?.close()}
    >
      <header>
        <h2 id="drawer-title">{title}</h2>
        <Button icon={X} kind="quiet" label="Close" onClick={() => dialog.current?.close()} />
      </header>
      <div class="drawer-body" tabIndex={-1} autofocus>
        {children}
      </div>
    </dialog>
  );
}
