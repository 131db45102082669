// What the user has typed and not yet sent. It lasts as long as the browser's tab, through any reload.
import { type Signal, useSignal } from "@preact/signals";
import { useLayoutEffect } from "preact/hooks";
import { type Cell, cell } from "../parts/fields";
import { byKey, stored } from "./stored";

/** The drafts of one kind, by what each is for. */
export const drafts = <T>(kind: string, blank: T) => byKey((key) => stored(sessionStorage, `draft ${kind} ${key}`, blank));

/** The text in each structured session's prompt box. */
export const promptOf = drafts("prompt", "");

/**
 * Sends a draft. While the text is on its way the draft is empty, so that nothing sends
 * it again, not even after a reload. A failure puts it back, before what was typed since.
 */
export function spend<T>(draft: Signal<string>, send: (text: string) => Promise<T>): Promise<T> {
  const text = draft.value;
  draft.value = "";
  return send(text).catch((error: unknown) => {
    if (!draft.value.startsWith(text)) draft.value = draft.value ? `${text}\n\n${draft.value}` : text;
    throw error;
  });
}

/** A form's hold on a draft. It goes on showing the text that is on its way. */
export function useDraft(draft: Signal<string>) {
  const sending = useSignal<string | undefined>(undefined);
  return {
    get value() {
      return sending.value ?? draft.value;
    },
    set value(text) {
      sending.value = undefined;
      draft.value = text;
    },
    spend<T>(send: (text: string) => Promise<T>): Promise<T> {
      sending.value = draft.value;
      return spend(draft, send).finally(() => (sending.value = undefined));
    },
  };
}

const formOf = drafts<Record<string, string> | null>("form", null);

/** The fields of a form about a subject. Closing the form discards them, and a reload does not. */
export function useFields(subject: unknown, start: Record<string, string> = {}): Cell<Record<string, string>> {
  const draft = formOf(JSON.stringify(subject));
  useLayoutEffect(() => () => void (draft.value = null), [draft]);
  return cell(
    () => draft.value ?? start,
    (fields) => (draft.value = fields),
  );
}
