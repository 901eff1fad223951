import { CircleAlert, Info, type LucideIcon } from "lucide-preact";
import type { ComponentChildren } from "preact";
import type { Loaded } from "../state/use-load";

type EmptyProps = { icon: LucideIcon; title: string; children?: ComponentChildren };

export function Empty({ icon: Icon, title, children }: EmptyProps) {
  return (
    <div class="empty">
      <Icon size={28} />
      <h2>{title}</h2>
      <div>{children}</div>
    </div>
  );
}

export function Problem({ text }: { text?: string | null }) {
  if (!text) return null;
  return (
    <p class="notice" data-tone="red" role="alert">
      <CircleAlert size={16} />
      <span>{text}</span>
    </p>
  );
}

type NoticeProps = { tone: string; icon?: LucideIcon; children: ComponentChildren };

export function Notice({ tone, icon: Icon = Info, children }: NoticeProps) {
  return (
    <div class="notice" data-tone={tone}>
      <Icon size={16} />
      <div class="stack">{children}</div>
    </div>
  );
}

/** Its children once there is data, and until then a placeholder or what went wrong. */
export function Await<T>({
  loaded,
  children,
}: {
  loaded: Loaded<T>;
  children: (data: T) => ComponentChildren;
}) {
  if (loaded.error) return <Problem text={loaded.error} />;
  if (loaded.data !== undefined) return <>{children(loaded.data)}</>;
  return (
    <div class="loading" role="status" aria-label="Loading">
      <i />
      <i />
      <i />
    </div>
  );
}
