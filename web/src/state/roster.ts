// Every instance of every host. An overview gives the start, and events keep it current.
import { computed, signal } from "@preact/signals";
import { ask, commands, queries } from "../bus/calls";
import { coalesce } from "../bus/coalesce";
import { type CloudEvent, type InstanceStatus, type SessionChanged, type SessionState, type Spawned } from "../bus/contract";
import { TypeRetired, TypeSessionState, TypeSpawned } from "../bus/contract";
import { type Failure, toFailure } from "../bus/failure";
import { links, listen } from "../bus/socket";
import { dirname } from "../parts/text";
import { byKey } from "./stored";

export interface Instance {
  /** Unique across hosts. */
  key: string;
  host: string;
  home: string;
  name: string;
  soul: string;
  workspace: string;
  state: SessionState;
  running: boolean;
  createdAt: string;
  runtime: string;
  work: string;
  pid?: number;
  reason?: string;
  exitCode?: number;
  task?: string;
  model?: string;
  branch?: string;
  parent?: string;
  team?: string;
  problem?: string;
}

type Instances = Map<string, Instance>;

export const instances = signal<ReadonlyMap<string, Instance>>(new Map());

/** The hosts that have been asked for their instances, each with why that failed, if it did. */
export const surveyed = signal<ReadonlyMap<string, Failure | undefined>>(new Map());

export const needsYou = (i: Instance) => i.state === "needs-input" || i.state === "error" || i.problem !== undefined;
export const needing = computed(() => [...instances.value.values()].filter(needsYou));

export const keyOf = (host: string, home: string) => JSON.stringify([host, home]);

function fromStatus(host: string, root: string, s: InstanceStatus): Instance {
  return {
    key: keyOf(host, s.home),
    host,
    home: s.home,
    name: s.instance,
    soul: s.agent,
    workspace: dirname(root),
    state: s.runtimeState,
    running: s.running === true,
    createdAt: s.createdAt,
    runtime: s.runtime,
    work: s.work,
    pid: s.pid,
    reason: s.stateReason ?? s.runtimeError,
    exitCode: s.exitCode,
    task: s.taskSummary,
    model: s.model,
    branch: s.branch,
    parent: s.parentInstance,
    team: s.team?.name,
    problem: s.problem ?? s.rollbackIncomplete?.reason,
  };
}

/** Applying events in order ends in the present state, whichever of them the overview had seen. */
function apply(all: Instances, host: string, event: CloudEvent) {
  const { home = "", ...data } = (event.data ?? {}) as SessionChanged & Spawned;
  const key = keyOf(host, home);
  const known = all.get(key);
  if (event.type === TypeRetired) {
    all.delete(key);
  } else if (event.type === TypeSessionState && known) {
    const { state, running, pid, exitCode } = data;
    all.set(key, { ...known, state, running, pid: running ? pid : undefined, exitCode, reason: data.reason ?? data.error });
  } else if (event.type === TypeSpawned && !known) {
    const { instance: name = "", agent: soul = "", workspace = "", runtime, work, branch, parent } = data;
    const state = data.launched ? "starting" : "not-launched";
    all.set(key, { key, host, home, name, soul, workspace, runtime, work, branch, parent, state, running: false, createdAt: event.time });
  }
}

/** The events of each host that came while its overview was on its way. */
const meanwhile = new Map<string, CloudEvent[]>();

async function survey(host: string) {
  if (!links.peek().get(host)?.online) return;
  const missed: CloudEvent[] = [];
  let failure: Failure | undefined;
  meanwhile.set(host, missed);
  try {
    const { roots } = await ask(host, queries.Overview, {});
    const before = instances.peek();
    const all: Instances = new Map([...before].filter(([, i]) => i.host !== host));
    for (const { root, agents } of roots ?? []) {
      for (const status of (agents ?? []).flatMap((agent) => agent.instances ?? [])) {
        const fresh = fromStatus(host, root, status);
        const old = before.get(fresh.key);
        // A row whose object stays the same is not drawn again.
        if (!status.retired) all.set(fresh.key, old && JSON.stringify(old) === JSON.stringify(fresh) ? old : fresh);
      }
    }
    for (const event of missed) apply(all, host, event);
    instances.value = all;
  } catch (error) {
    failure = toFailure(error);
  }
  meanwhile.delete(host);
  if (!surveyed.peek().has(host) || surveyed.peek().get(host) !== failure) surveyed.value = new Map(surveyed.peek()).set(host, failure);
}

const surveyOf = byKey((host) => coalesce(() => survey(host), 250));

/** Agents give these all day. They change no row, and an overview costs as much as there are instances. */
const everyday = new Set([commands.Commit, commands.AfterCompaction, commands.Land].map(({ name }) => name));

export function followRoster() {
  listen(({ host, link, event, settled, stirred }) => {
    if (event && [TypeSpawned, TypeRetired, TypeSessionState].includes(event.type)) {
      const all = new Map(instances.peek());
      apply(all, host, event);
      meanwhile.get(host)?.push(event);
      instances.value = all;
    }
    // Not all that a command changes is in an event: a task's summary, relinked children.
    if (link?.online || stirred || (settled?.service === "lifecycle" && !everyday.has(settled.command))) surveyOf(host)();
  });
}
