// The workspaces that the page knows of: where `oats ui` was started, those with instances, and those opened by hand.
import { computed, signal } from "@preact/signals";
import { ask, queries } from "../bus/calls";
import { links, listen } from "../bus/socket";
import { configEdited } from "../bus/useQuery";
import { basename, dirname } from "../parts/text";
import { instances, keyOf } from "./roster";
import { stored } from "./stored";

export interface Workspace {
  host: string;
  dir: string;
}

const home = signal<ReadonlyMap<string, string[]>>(new Map());
const visited = stored<Workspace[]>(sessionStorage, "workspaces", []);
const chosen = stored<Workspace | null>(sessionStorage, "workspace", null);

export const workspaceKey = (w: Workspace) => keyOf(w.host, w.dir);
export const hostName = (host: string) => links.value.get(host)?.name ?? host;
export const workspaceName = (w: Workspace) => basename(w.dir) + (w.host ? ` on ${hostName(w.host)}` : "");

export const workspaces = computed(() => {
  const all = [
    ...[...home.value].toSorted(([a], [b]) => a.localeCompare(b)).flatMap(([host, dirs]) => dirs.map((dir) => ({ host, dir }))),
    ...[...instances.value.values()].map((i) => ({ host: i.host, dir: i.workspace })),
    ...visited.value,
  ];
  return [...new Map(all.map((w) => [workspaceKey(w), w])).values()];
});

/** The one that souls, capabilities and schedules are shown for. */
export const workspace = computed(() => chosen.value ?? (home.value.has("") ? workspaces.value[0] : undefined));

export function chooseWorkspace({ host, dir }: Workspace) {
  chosen.value = { host, dir };
  if (!visited.value.some((w) => w.host === host && w.dir === dir)) visited.value = [...visited.value, { host, dir }];
}

async function findHome(host: string) {
  const place = links.peek().get(host)?.place;
  if (!place) return;
  // A directory that is no workspace yet can still become one.
  const list = await ask(host, queries.ListSouls, { ...place, team: true }).catch(() => undefined);
  const dirs = (list?.roots ?? []).map(({ root }) => dirname(root));
  home.value = new Map(home.peek()).set(host, dirs.length > 0 ? dirs : [place.dir]);
}

listen((news) => {
  if (news.link?.online || configEdited(news)) void findHome(news.host);
});
