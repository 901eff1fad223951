import { X } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useId, useLayoutEffect, useRef } from "preact/hooks";
import { Button } from "./controls";
import { openDrawers, Toast } from "./toast";

type Props = {
  title: ComponentChildren;
  /** Stays in sight while the rest scrolls. */
  footer?: ComponentChildren;
  onClose: () => void;
  children: ComponentChildren;
};

/** A panel over the view. Escape and a click outside close it, and the focus goes back. */
export function Drawer({ title, footer, onClose, children }: Props) {
  const dialog = useRef<HTMLDialogElement>(null);
  const titleId = useId();
  // A selection that begins inside and is released outside is a click on the dialog too.
  const beganOutside = useRef(false);
  useLayoutEffect(() => {
    dialog.current?.showModal();
    openDrawers.value++;
    return () => {
      openDrawers.value--;
    };
  }, []);
  return (
    // biome-ignore lint/a11y/useKeyWithClickEvents: a modal dialog closes on Escape by itself
    <dialog
      class="drawer"
      ref={dialog}
      aria-labelledby={titleId}
      onClose={onClose}
      onMouseDown={(event) => {
        beganOutside.current = event.target === dialog.current && event.detail <= 1;
      }}
      onClick={(event) => beganOutside.current && event.target === dialog.current && dialog.current?.close()}
    >
      <div class="drawer-head">
        <h2 id={titleId}>{title}</h2>
        <Button icon={X} kind="quiet" label="Close" onClick={() => dialog.current?.close()} />
      </div>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, and the keyboard must be able to do that */}
      <div class="drawer-body" tabIndex={0} autofocus>
        {children}
      </div>
      {footer && <div class="drawer-foot stack">{footer}</div>}
      <Toast inDrawer />
    </dialog>
  );
}
