import { type Signal, useSignal } from "@preact/signals";
import { type LucideIcon, Search as SearchIcon } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { classes, harmless } from "./text";

export type Tone = "neutral" | "good" | "busy" | "warn" | "bad";

interface ButtonProps {
  icon?: LucideIcon;
  /** Names a button that shows only its icon, or more than its text says. */
  label?: string;
  kind?: "primary" | "danger" | "quiet";
  disabled?: boolean;
  submit?: boolean;
  onClick?: () => unknown;
  children?: ComponentChildren;
}

/**
 * It acts once: not while the promise of its last press is pending, and not on the second
 * click of a double click, which may land on a button that the first has brought there.
 */
export function Button({ icon: Icon, label, kind, disabled, submit, onClick, children }: ButtonProps) {
  const busy = useSignal(false);
  const press = (event: MouseEvent) => {
    if (busy.value || event.detail > 1) return event.preventDefault();
    const work = onClick?.();
    if (!(work instanceof Promise)) return;
    busy.value = true;
    void work.finally(() => (busy.value = false));
  };
  return (
    <button
      type={submit ? "submit" : "button"}
      class={classes("button", kind, !children && "icon")}
      aria-label={label}
      title={label}
      disabled={disabled}
      aria-busy={busy.value}
      onClick={press}
    >
      {Icon && <Icon size={15} />}
      {children}
    </button>
  );
}

export function Badge({ tone = "neutral", children }: { tone?: Tone; children: ComponentChildren }) {
  return <span class={`badge ${tone}`}>{children}</span>;
}

export function Empty({
  icon: Icon,
  title,
  children,
  actions,
}: {
  icon: LucideIcon;
  title: string;
  children?: ComponentChildren;
  actions?: ComponentChildren;
}) {
  return (
    <div class="empty">
      <span class="emblem">
        <Icon size={22} />
      </span>
      <p class="title">{title}</p>
      {children && <p>{children}</p>}
      {actions && <div class="actions">{actions}</div>}
    </div>
  );
}

/** Labelled values, without the empty ones. */
export function Facts({ of }: { of: Record<string, ComponentChildren> }) {
  return (
    <dl class="facts">
      {Object.entries(of)
        .filter(([, value]) => value)
        .map(([label, value]) => (
          <div key={label}>
            <dt>{label}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}

export function Card({
  title,
  actions,
  flush,
  children,
}: {
  title?: ComponentChildren;
  actions?: ComponentChildren;
  flush?: boolean;
  children: ComponentChildren;
}) {
  return (
    <section class="card">
      {title && (
        <header>
          <h2>{title}</h2>
          <div class="actions">{actions}</div>
        </header>
      )}
      {flush ? children : <div class="inside">{children}</div>}
    </section>
  );
}

export const Plain = ({ text }: { text: string }) => <pre class="plain">{harmless(text)}</pre>;

export function Search({ label, value }: { label: string; value: Signal<string> }) {
  return (
    <label class="search">
      <SearchIcon size={14} />
      <input
        type="search"
        aria-label={label}
        placeholder={label}
        value={value.value}
        onInput={(event) => (value.value = event.currentTarget.value)}
      />
    </label>
  );
}
