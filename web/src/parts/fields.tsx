import type { ComponentChildren } from "preact";
import { useId } from "preact/hooks";

/** A signal, or anything else that holds one value. */
export interface Cell<T> {
  value: T;
}

export const cell = <T,>(get: () => T, set: (value: T) => unknown): Cell<T> => ({
  get value() {
    return get();
  },
  set value(value) {
    set(value);
  },
});

interface FieldProps {
  label: string;
  value: Cell<string>;
  hint?: ComponentChildren;
  required?: boolean;
  disabled?: boolean;
  /** Has the keyboard when its dialog opens. */
  first?: boolean;
}

function useField({ label, value, hint, required, disabled, first }: FieldProps) {
  const id = useId();
  const control = {
    id,
    required,
    disabled,
    value: value.value,
    "data-first": first || undefined,
    "aria-describedby": hint ? `${id}-hint` : undefined,
    onInput: (event: { currentTarget: { value: string } }) => (value.value = event.currentTarget.value),
  };
  const wrap = (children: ComponentChildren) => (
    <div class="field">
      <label for={id}>{label}</label>
      {children}
      {hint && <small id={`${id}-hint`}>{hint}</small>}
    </div>
  );
  return { id, control, wrap };
}

export function Text(props: FieldProps & { placeholder?: string; suggestions?: string[]; secret?: boolean }) {
  const { id, control, wrap } = useField(props);
  const shared = { ...control, placeholder: props.placeholder, autocomplete: "off", spellcheck: false };
  if (props.secret) return wrap(<input {...shared} type="password" />);
  return wrap(
    <>
      <input {...shared} type="text" list={`${id}-list`} />
      <datalist id={`${id}-list`}>
        {props.suggestions?.map((one) => (
          <option key={one} value={one} />
        ))}
      </datalist>
    </>,
  );
}

export function Area(props: FieldProps & { placeholder?: string; rows?: number; mono?: boolean }) {
  const { control, wrap } = useField(props);
  return wrap(
    <textarea
      {...control}
      class={props.mono ? "mono" : undefined}
      rows={props.rows ?? 4}
      placeholder={props.placeholder}
      spellcheck={!props.mono}
    />,
  );
}

/** A value, or a value and its label. */
export type Choice = string | [value: string, label: string];

export function Select(props: FieldProps & { choices: Choice[] }) {
  const { control, wrap } = useField(props);
  const choices = props.choices.map((choice) => (typeof choice === "string" ? [choice, choice] : choice));
  // A value that is not on offer is shown as it is, never as the first choice.
  if (!choices.some(([value]) => value === control.value)) choices.unshift([control.value, control.value || "Choose…"]);
  return wrap(
    <select {...control}>
      {choices.map(([value, label]) => (
        <option key={value} value={value}>
          {label}
        </option>
      ))}
    </select>,
  );
}

export function Check({ label, value, disabled }: { label: string; value: Cell<boolean>; disabled?: boolean }) {
  return (
    <label class="check">
      <input type="checkbox" checked={value.value} disabled={disabled} onInput={(event) => (value.value = event.currentTarget.checked)} />
      {label}
    </label>
  );
}

/** One key of a record as a cell of its own. It reads as `otherwise` until it is set. */
export function entry(record: Cell<Record<string, string>>, key: string, otherwise = ""): Cell<string> {
  return cell(
    () => (Object.hasOwn(record.value, key) ? record.value[key] : undefined) ?? otherwise,
    (text) => (record.value = { ...record.value, [key]: text }),
  );
}

/** Leaves out what was left empty. */
export const filled = (record: Record<string, string>) => Object.fromEntries(Object.entries(record).filter(([, text]) => text !== ""));
