import { type Signal, signal } from "@preact/signals";

/** What the user has begun, by key. It lives outside the views, so neither an answer nor a change of view loses it. */
export function drafts<T>(blank: T): (key: string) => Signal<T> {
  const all = new Map<string, Signal<T>>();
  return (key) => {
    const draft = all.get(key) ?? signal(blank);
    all.set(key, draft);
    return draft;
  };
}

/** The text in each structured session's prompt box. */
export const promptOf = drafts("");
