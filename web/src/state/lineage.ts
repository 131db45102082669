import type { Instance } from "./roster";

export interface Row {
  instance: Instance;
  depth: number;
}

/** The trees whose roots lie in one workspace, flattened with each parent before its children. */
export interface Grove {
  key: string;
  host: string;
  workspace: string;
  rows: Row[];
}

function grouped<Key>(all: Instance[], keyOf: (instance: Instance) => Key): Map<Key, Instance[]> {
  const groups = new Map<Key, Instance[]>();
  for (const instance of all) {
    const key = keyOf(instance);
    if (!groups.get(key)?.push(instance)) groups.set(key, [instance]);
  }
  return groups;
}

/** A parent is named without its place: it is the nearest of that name. */
function parentOf(child: Instance, byName: Map<string, Instance[]>): Instance | undefined {
  const named = (byName.get(child.parent ?? "") ?? []).filter((i) => i !== child && i.host === child.host);
  return named.find((i) => i.workspace === child.workspace) ?? named.find((i) => i.team !== undefined && i.team === child.team);
}

export function groves(instances: Instance[]): Grove[] {
  const oldestFirst = instances.toSorted((a, b) => Date.parse(a.createdAt) - Date.parse(b.createdAt));
  const byName = grouped(oldestFirst, (i) => i.name);
  const children = grouped(oldestFirst, (i) => parentOf(i, byName));
  const found = new Map<string, Grove>();
  const placed = new Set<Instance>();
  const place = (instance: Instance, depth: number, grove: Grove) => {
    if (placed.has(instance)) return;
    placed.add(instance);
    grove.rows.push({ instance, depth });
    for (const child of children.get(instance) ?? []) place(child, depth + 1, grove);
  };
  // What is left after the roots is a circle of parents, which an edited record can make.
  for (const root of [...(children.get(undefined) ?? []), ...oldestFirst]) {
    if (placed.has(root)) continue;
    const key = `${root.host}\n${root.workspace}`;
    const grove = found.get(key) ?? { key, host: root.host, workspace: root.workspace, rows: [] };
    found.set(key, grove);
    place(root, 0, grove);
  }
  return [...found.values()].toSorted((a, b) => (a.key < b.key ? -1 : 1));
}
