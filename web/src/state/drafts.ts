import { type Signal, signal, useSignal } from "@preact/signals";

/** What the user has begun, by key. It lives outside the views, so neither an answer nor a change of view loses it. */
export function drafts<T>(blank: T): (key: string) => Signal<T> {
  const all = new Map<string, Signal<T>>();
  return (key) => {
    const draft = all.get(key) ?? signal(blank);
    all.set(key, draft);
    return draft;
  };
}

/**
 * A dialog's hold on a draft. While the text is on its way the draft is empty, so that
 * another dialog neither sends it again nor loses its own to the answer. A failure puts it back.
 */
export function useDraft(draft: Signal<string>) {
  const own = useSignal(draft.peek());
  return {
    get value() {
      return own.value;
    },
    set value(text) {
      own.value = draft.value = text;
    },
    spend<T>(send: (text: string) => Promise<T>): Promise<T> {
      draft.value = "";
      return send(own.value).catch((error: unknown) => {
        draft.value ||= own.value;
        throw error;
      });
    },
  };
}

/** The text in each structured session's prompt box. */
export const promptOf = drafts("");
