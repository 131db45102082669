import { signal, useSignal } from "@preact/signals";
import { X } from "lucide-preact";
import type { ComponentChildren, VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { type Failure, toFailure } from "../bus/failure";
import type { OnStep } from "../bus/socket";
import { Button } from "./basics";
import { Problem } from "./Problem";
import { sentence } from "./text";
import { attempt } from "./toasts";

const current = signal<VNode | undefined>(undefined);

export const Dialogs = () => current.value;
export const dialogIsOpen = () => current.peek() !== undefined;
export const openDialog = (dialog: VNode) => void (current.value = dialog);
export const closeDialog = () => void (current.value = undefined);

/** A modal dialog. The browser keeps the keyboard inside, and gives the focus back afterwards. */
export function Modal({ label, kind, children }: { label: string; kind?: "palette"; children: ComponentChildren }) {
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const element = dialog.current;
    element?.showModal();
    element?.querySelector<HTMLElement>("[data-first]")?.focus();
    return () => element?.close();
  }, []);
  // A stray click must not throw a form away.
  const dismiss = (event: MouseEvent) => kind === "palette" && event.target === dialog.current && closeDialog();
  return (
    <dialog ref={dialog} class={kind} aria-label={label} onCancel={closeDialog} onClick={dismiss}>
      {children}
    </dialog>
  );
}

export function Dialog({ title, children }: { title: string; children: ComponentChildren }) {
  return (
    <Modal label={title}>
      <div class="heading">
        <h2>{title}</h2>
        <Button kind="quiet" icon={X} label="Close" onClick={closeDialog} />
      </div>
      {children}
    </Modal>
  );
}

/** Runs what a form submits, one at a time, and keeps its progress and its failure. */
export function useSubmit(work: (onStep: OnStep) => Promise<unknown>) {
  const step = useSignal<string | undefined>(undefined);
  const failure = useSignal<Failure | undefined>(undefined);
  const run = async () => {
    if (step.value !== undefined) return;
    step.value = "working";
    failure.value = undefined;
    try {
      await work((name) => step.value !== undefined && (step.value = name));
    } catch (error) {
      failure.value = toFailure(error);
    }
    step.value = undefined;
  };
  const onSubmit = (event: Event) => {
    event.preventDefault();
    void run();
  };
  const onKeyDown = (event: KeyboardEvent & { currentTarget: HTMLFormElement }) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.currentTarget.requestSubmit();
  };
  return { step: step.value, failure: failure.value, form: { onSubmit, onKeyDown } };
}

interface FormDialogProps {
  title: string;
  verb: string;
  danger?: boolean;
  disabled?: boolean;
  /** Once `isOpen` says no, the user is at something else, which the answer must not disturb. */
  onSubmit: (onStep: OnStep, isOpen: () => boolean) => Promise<unknown>;
  children: ComponentChildren;
}

/** A failure leaves the form as it was filled in. If it was closed meanwhile, the failure becomes a notice. */
export function FormDialog({ title, verb, danger, disabled, onSubmit, children }: FormDialogProps) {
  const { step, failure, form } = useSubmit(async (onStep) => {
    if (disabled) return;
    const own = current.peek();
    const isOpen = () => current.peek() === own;
    try {
      await onSubmit(onStep, isOpen);
      if (isOpen()) closeDialog();
    } catch (error) {
      if (isOpen()) throw error;
      await attempt(() => Promise.reject(toFailure(error)));
    }
  });
  return (
    <Dialog title={title}>
      <form {...form}>
        <div class="body">{children}</div>
        {failure && <Problem of={failure} />}
        <div class="footing">
          <span class="muted" role="status">
            {step && `${sentence(step)}…`}
          </span>
          <Button onClick={closeDialog}>{step ? "Hide" : "Cancel"}</Button>
          <Button submit kind={danger ? "danger" : "primary"} disabled={disabled || step !== undefined}>
            {verb}
          </Button>
        </div>
      </form>
    </Dialog>
  );
}
