import type { Cell } from "./fields";

/** Moves the focus among the elements that match, by the arrows, Home and End. It returns the one that got it. */
export function moveFocus(event: KeyboardEvent, selector: string, [back, forth]: [string, string]): HTMLElement | undefined {
  const all = [...(event.currentTarget as HTMLElement).querySelectorAll<HTMLElement>(selector)];
  const at = all.indexOf(event.target as HTMLElement);
  const to = { [back]: at - 1, [forth]: at + 1, Home: 0, End: all.length - 1 }[event.key];
  if (to === undefined || event.altKey || event.metaKey) return undefined;
  event.preventDefault();
  const next = all.at(to % all.length);
  next?.focus();
  return next;
}

export const moveAmongTabs = (event: KeyboardEvent) => moveFocus(event, "[role=tab]", ["ArrowLeft", "ArrowRight"])?.click();

export function Tabs<Name extends string>({ label, names, value }: { label: string; names: readonly Name[]; value: Cell<Name> }) {
  return (
    <div class="tabs" role="tablist" aria-label={label} onKeyDown={moveAmongTabs}>
      {names.map((name) => (
        <button
          key={name}
          type="button"
          role="tab"
          aria-selected={name === value.value}
          tabIndex={name === value.value ? 0 : -1}
          onClick={() => (value.value = name)}
        >
          {name}
        </button>
      ))}
    </div>
  );
}
