import { signal } from "@preact/signals";

/** Loads a large module when a view first needs it. The view is drawn again once it is there. */
export function lazy<Module>(load: () => Promise<Module>): () => Module | undefined {
  const module = signal<Module | undefined>(undefined);
  let loading: Promise<unknown> | undefined;
  return () => {
    loading ??= load().then(
      (loaded) => (module.value = loaded),
      () => (loading = undefined),
    );
    return module.value;
  };
}
