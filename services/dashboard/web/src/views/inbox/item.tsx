import type { ComponentChildren } from "preact";

type Props = {
  title: ComponentChildren;
  badges: ComponentChildren;
  about: ComponentChildren;
  children: ComponentChildren;
};

export function Item({ title, badges, about, children }: Props) {
  return (
    <article class="card stack">
      <header class="item-head">
        <h2>{title}</h2>
        {badges}
        <span class="muted">{about}</span>
      </header>
      {children}
    </article>
  );
}
