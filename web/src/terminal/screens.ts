import { effect } from "@preact/signals";
import { lazy } from "../parts/lazy";
import { panes } from "../state/layout";
import type { Instance } from "../state/roster";
import type { Screen } from "./Screen";

const module = lazy(() => import("./Screen"));

/** The screens that there are, by instance. Each lasts as long as its tab. */
export const screens = new Map<string, Screen>();

/** Returns an instance's one screen, or nothing while the emulator loads. */
export function screenOf({ key, host, home }: Instance): Screen | undefined {
  const loaded = module();
  if (loaded && !screens.has(key)) screens.set(key, new loaded.Screen(host, home));
  return screens.get(key);
}

effect(() => {
  const open = new Set(panes.value.flatMap((pane) => pane.tabs));
  for (const [key, screen] of screens) {
    if (open.has(key)) continue;
    screens.delete(key);
    screen.dispose();
  }
});
