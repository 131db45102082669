import { effect, type Signal, signal } from "@preact/signals";

/** A signal that outlasts a reload. */
export function stored<T>(storage: Storage, name: string, initial: T): Signal<T> {
  let value = initial;
  try {
    value = (JSON.parse(storage.getItem(name) ?? "null") as T | null) ?? initial;
  } catch {
    // Another program has used this port, and this name.
  }
  const kept = signal(value);
  effect(() => storage.setItem(name, JSON.stringify(kept.value)));
  return kept;
}
