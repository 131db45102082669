import { effect, type Signal, signal } from "@preact/signals";

/** A signal that outlasts a reload. Its initial value takes no room. */
export function stored<T>(storage: Storage, name: string, initial: T): Signal<T> {
  let value = initial;
  try {
    value = (JSON.parse(storage.getItem(name) ?? "null") as T | null) ?? initial;
  } catch {
    // Another program has used this port, and this name.
  }
  const kept = signal(value);
  effect(() => {
    const text = JSON.stringify(kept.value);
    try {
      storage.removeItem(name);
      if (text !== JSON.stringify(initial)) storage.setItem(name, text);
    } catch {
      // The storage is full. The page still has the value, and no older one will come back in its place.
    }
  });
  return kept;
}

/** Makes one value for each key, when it is first wanted. It lives outside the views, so a change of view does not lose it. */
export function byKey<T>(make: (key: string) => T): (key: string) => T {
  const all = new Map<string, T>();
  return (key) => {
    const one = all.get(key) ?? make(key);
    all.set(key, one);
    return one;
  };
}
