import { ChevronsDown, type LucideIcon, Search } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { count } from "../format";
import { useAction } from "../state/use-action";
import { Problem } from "./states";

export type ButtonProps = {
  icon?: LucideIcon;
  kind?: "primary" | "danger" | "quiet";
  /** For a button with no text. */
  label?: string;
  disabled?: boolean;
  /** Without this it submits its form. */
  onClick?: () => void;
  children?: ComponentChildren;
};

export function Button({ icon: Icon, kind, label, onClick, children, ...rest }: ButtonProps) {
  // What the second click of a double one lands on is not what the person aimed at.
  function click(event: MouseEvent) {
    if (event.detail > 1 && kind !== "quiet") event.preventDefault();
    else onClick?.();
  }
  const type = onClick ? "button" : "submit";
  return (
    <button
      type={type}
      class="button"
      data-kind={kind}
      aria-label={label}
      title={label}
      onClick={click}
      {...rest}
    >
      {Icon && <Icon size={15} />}
      {children}
    </button>
  );
}

export function LinkButton({ icon: Icon, kind, label, href, children }: ButtonProps & { href: string }) {
  return (
    <a class="button" data-kind={kind} aria-label={label} href={href}>
      {Icon && <Icon size={15} />}
      {children}
    </a>
  );
}

/** A button that waits for its work, and says so where that fails. */
export function ActionButton({ work, ...props }: ButtonProps & { work: () => Promise<unknown> }) {
  const action = useAction();
  return (
    <>
      <Button {...props} disabled={action.busy || props.disabled} onClick={() => action.run(work)} />
      <Problem text={action.error} />
    </>
  );
}

type FormProps = {
  class?: string;
  onSubmit: (field: (name: string) => string) => void;
  children: ComponentChildren;
};

export function Form({ onSubmit, ...rest }: FormProps) {
  return (
    <form
      {...rest}
      onSubmit={(event) => {
        event.preventDefault();
        const fields = new FormData(event.currentTarget);
        onSubmit((name) => String(fields.get(name) ?? "").trim());
      }}
    />
  );
}

type AskProps = {
  verb: string;
  danger?: boolean;
  disabled?: boolean;
  work: (field: (name: string) => string) => Promise<string>;
  onClose: () => void;
  children: ComponentChildren;
};

/** Never the button, which a key that is still held down would press. */
const focusFirst = (box: HTMLElement | null) =>
  (box?.querySelector<HTMLElement>("textarea, input") ?? box)?.focus();

/** The second step of an action: its fields or its warning, and the button that does it. */
export function Ask({ verb, danger, disabled, work, onClose, children }: AskProps) {
  const action = useAction();
  const submit = (field: (name: string) => string) =>
    action.run(async () => {
      const outcome = await work(field);
      onClose();
      return outcome;
    });
  return (
    <div class="ask" tabIndex={-1} ref={focusFirst}>
      <Form class="stack" onSubmit={submit}>
        {children}
        <Problem text={action.error} />
        <div class="buttons">
          <Button kind={danger ? "danger" : "primary"} disabled={action.busy || disabled}>
            {verb}
          </Button>
          <Button onClick={onClose}>Cancel</Button>
        </div>
      </Form>
    </div>
  );
}

type SelectProps = {
  label: string;
  value?: string;
  /** Values, and how each reads. */
  options: Record<string, string>;
  onChange: (value: string) => void;
};

export function Select({ label, value = "", options, onChange }: SelectProps) {
  const shown = Object.hasOwn(options, value) ? options : { ...options, [value]: value };
  return (
    <select aria-label={label} value={value} onChange={(event) => onChange(event.currentTarget.value)}>
      {Object.entries(shown).map(([value, text]) => (
        <option key={value} value={value}>
          {text}
        </option>
      ))}
    </select>
  );
}

type SearchProps = {
  label: string;
  value?: string;
  icon?: LucideIcon;
  hint?: string;
  onSearch: (text: string) => void;
};

/** Searches at Enter, and when it is cleared. */
export function SearchBox({ label, value = "", icon: Icon = Search, hint, onSearch }: SearchProps) {
  const [draft, setDraft] = useState({ over: value, text: value });
  const text = draft.over === value ? draft.text : value;
  const search = (text: string) => {
    setDraft({ over: text, text });
    onSearch(text);
  };
  return (
    <Form class="search" onSubmit={() => search(text.trim())}>
      <Icon size={15} />
      <input
        type="search"
        aria-label={label}
        placeholder={hint ?? label}
        value={text}
        onInput={({ currentTarget: { value: text } }) =>
          text ? setDraft({ over: value, text }) : search("")
        }
      />
    </Form>
  );
}

type TabsProps<T> = {
  label: string;
  value: T;
  options: readonly T[];
  /** A number to stand beside an option. */
  countOf?: (option: T) => number;
  onChange: (value: T) => void;
};

export function Tabs<T extends string>({ label, value, options, countOf, onChange }: TabsProps<T>) {
  return (
    <fieldset class="tabs" aria-label={label}>
      {options.map((option) => (
        <button key={option} type="button" aria-pressed={option === value} onClick={() => onChange(option)}>
          {option} {countOf && count(countOf(option))}
        </button>
      ))}
    </fieldset>
  );
}

/** Lengthens a list, while there is more of it. */
export function More({ of, children }: { of: { more?: () => void }; children: ComponentChildren }) {
  if (!of.more) return null;
  return (
    <div class="buttons">
      <Button icon={ChevronsDown} onClick={of.more}>
        {children}
      </Button>
    </div>
  );
}
