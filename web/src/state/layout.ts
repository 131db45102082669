// Tabs and splits. An instance has at most one tab, so that it is never attached twice.
import { computed, signal } from "@preact/signals";
import { useEffect } from "preact/hooks";
import { go } from "./route";
import { stored } from "./stored";

export interface Pane {
  id: string;
  tabs: string[];
  active?: string;
}

export interface Split {
  id: string;
  direction: "row" | "column";
  /** The first part's share, in per cent. */
  share: number;
  parts: [Layout, Layout];
}

export type Layout = Pane | Split;

const newPane = (): Pane => ({ id: crypto.randomUUID(), tabs: [] });
const panesOf = (node: Layout): Pane[] => ("parts" in node ? node.parts.flatMap(panesOf) : [node]);

export const layout = stored<Layout>(sessionStorage, "layout", newPane());
const focusedId = stored(sessionStorage, "pane", "");

export const panes = computed(() => panesOf(layout.value));
export const focusedPane = computed(() => panes.value.find((pane) => pane.id === focusedId.value) ?? panes.value[0] ?? newPane());
export const activeKey = computed(() => focusedPane.value.active);

/** A wish for the keyboard to go to an instance. Its view takes it up once it is there. */
export const wantsFocus = signal<string | undefined>(undefined);

/** Takes up the wish for an instance or a pane, as soon as there is a way to. */
export function useFocusWish(id: string, focus: (() => void) | undefined) {
  const due = wantsFocus.value === id && focus !== undefined;
  useEffect(() => {
    if (!due) return;
    focus();
    wantsFocus.value = undefined;
  }, [due]);
}

/** A narrow screen shows either the roster or the panes. */
export const showsRoster = signal(true);

/** Rebuilds the tree, children first. A node that becomes nothing leaves its room to its sibling. */
function rebuild(change: (node: Layout) => Layout | undefined) {
  const visit = (node: Layout): Layout | undefined => {
    if (!("parts" in node)) return change(node);
    const [first, second] = node.parts.map(visit);
    return first && second ? change({ ...node, parts: [first, second] }) : (first ?? second);
  };
  layout.value = visit(layout.value) ?? newPane();
}

function without(pane: Pane, key: string): Pane {
  const tabs = pane.tabs.filter((tab) => tab !== key);
  return { ...pane, tabs, active: pane.active === key ? tabs[Math.min(pane.tabs.indexOf(key), tabs.length - 1)] : pane.active };
}

export function focusPane(id: string) {
  focusedId.value = id;
}

export function moveTab(key: string, to: string) {
  rebuild((node) => {
    if ("parts" in node) return node;
    return node.id === to ? { ...node, tabs: node.tabs.includes(key) ? node.tabs : [...node.tabs, key], active: key } : without(node, key);
  });
  focusPane(to);
}

/** Shows an instance where its tab is. An empty pane that has the focus takes the tab over. */
export function openInstance(key: string) {
  const focused = focusedPane.value;
  const holder = panes.value.find((pane) => pane.tabs.includes(key));
  moveTab(key, (focused.tabs.length > 0 && holder ? holder : focused).id);
  showsRoster.value = false;
  wantsFocus.value = key;
  go("team");
}

export function closeTab(key: string) {
  rebuild((node) => {
    if ("parts" in node || !node.tabs.includes(key)) return node;
    return node.tabs.length > 1 ? without(node, key) : undefined;
  });
  if (panes.value.every((pane) => pane.tabs.length === 0)) showsRoster.value = true;
}

export function splitPane(id: string, direction: Split["direction"]) {
  const added = newPane();
  rebuild((node) => (node.id === id ? { id: crypto.randomUUID(), direction, share: 50, parts: [node, added] } : node));
  focusPane(added.id);
  wantsFocus.value = added.id;
  go("team");
}

export function closePane(id: string) {
  rebuild((node) => (node.id === id ? undefined : node));
}

export const shareLimits = { min: 15, max: 85 };

export function resizeSplit(id: string, share: number) {
  rebuild((node) => (node.id === id ? { ...node, share: Math.min(shareLimits.max, Math.max(shareLimits.min, share)) } : node));
}

export function focusNextPane() {
  const next = panes.value[(panes.value.indexOf(focusedPane.value) + 1) % panes.value.length];
  if (!next) return;
  focusPane(next.id);
  wantsFocus.value = next.active ?? next.id;
  go("team");
}
