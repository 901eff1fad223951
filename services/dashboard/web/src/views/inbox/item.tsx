import type { ComponentChildren } from "preact";

type Props = {
  title: ComponentChildren;
  badges: ComponentChildren;
  about: ComponentChildren;
  children: ComponentChildren;
};

export function Item({ title, badges, about, children }: Props) {
  return (
    <article class="card stack" data-item tabIndex={-1}>
      <header class="item-head">
        <h4>{title}</h4>
        {badges}
        <span class="muted">{about}</span>
      </header>
      {children}
    </article>
  );
}
