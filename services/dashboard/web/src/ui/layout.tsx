import type { ComponentChildren } from "preact";

type Titled = { title: ComponentChildren; aside?: ComponentChildren; children?: ComponentChildren };

export function Heading({ title, aside, children }: Titled) {
  return (
    <header class="heading">
      <div>
        <h1>{title}</h1>
        <p class="muted">{children}</p>
      </div>
      <div class="buttons">{aside}</div>
    </header>
  );
}

export function Card({ title, aside, children }: Titled) {
  return (
    <section class="card">
      <header>
        <h2>{title}</h2>
        {aside}
      </header>
      {children}
    </section>
  );
}

/** Within a drawer, or below another heading of a view. */
export function Section({ title, aside, children }: Titled) {
  return (
    <section class="section">
      <header>
        <h3>{title}</h3>
        {aside}
      </header>
      {children}
    </section>
  );
}

/** Names and their values. Those with no value are left out. */
export function Facts({ of }: { of: Record<string, ComponentChildren> }) {
  return (
    <dl class="facts">
      {Object.entries(of)
        .filter(([, value]) => value)
        .map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}

type TileProps = { label: string; value: string; tone?: string; href?: string; hint?: string };

export function Tile({ label, value, tone, href, hint }: TileProps) {
  const Tag = href ? "a" : "div";
  return (
    <Tag class="tile" href={href}>
      <span class={tone && "dotted"} data-tone={tone}>
        {label}
      </span>
      <strong>{value}</strong>
      {hint && <small>{hint}</small>}
    </Tag>
  );
}

type PagerProps = { first?: string | false; next?: string | false; labels?: [string, string] };

/** Goes to the next page of a list, and back to its first. */
export function Pager({ first, next, labels = ["Newest", "Older"] }: PagerProps) {
  if (!first && !next) return null;
  return (
    <nav class="buttons pager" aria-label="Pages">
      {first && (
        <a class="button" href={first}>
          {labels[0]}
        </a>
      )}
      {next && (
        <a class="button" href={next}>
          {labels[1]}
        </a>
      )}
    </nav>
  );
}
