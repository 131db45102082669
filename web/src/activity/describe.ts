import * as c from "../bus/contract";
import { outcomeTone, runWords } from "../jobs/Jobs";
import type { Tone } from "../parts/basics";
import { joined, sentence } from "../parts/text";
import { stateTone, stateWords } from "../team/State";

type Words = [what: string, tone: Tone, detail: string];

function exited({ requested, exitCode, signal, error }: c.Session): Words {
  if (requested) return ["Exited", "neutral", "on request"];
  return [
    "Exited",
    exitCode === 0 ? "neutral" : "bad",
    signal ? `by ${signal}` : exitCode === undefined ? (error ?? "") : `with code ${exitCode}`,
  ];
}

const known: Record<string, (data: never) => Words> = {
  [c.TypeSpawned]: (e: c.Spawned) => ["Spawned", "good", joined(e.runtime, e.branch ?? e.work, e.parent && `child of ${e.parent}`)],
  [c.TypeCommitted]: (e: c.Committed) => ["Committed", "busy", joined(e.summary, e.commit.slice(0, 8), e.shared && "in a shared tree")],
  [c.TypeLanded]: (e: c.Landed) => ["Landed", "good", `${e.branch} in ${e.into}`],
  [c.TypeRetired]: (e: c.Retired) => ["Retired", "neutral", e.workRecovery ? "its unsaved work was saved" : "nothing was unsaved"],
  [c.TypeSessionState]: (e: c.SessionChanged) => [stateWords(e), stateTone(e), e.reason ?? ""],
  [c.TypeSessionExited]: exited,
  [c.TypeSessionControl]: (e: c.ControlChanged) => ["Control", "neutral", e.controller?.name ?? "nobody"],
  [c.TypeSoulCreated]: (e: c.SoulCreated) => ["New soul", "good", e.agent ?? ""],
  [c.TypeOperationFinished]: (e: c.OperationFinished) => [
    "Operation",
    e.error ? "bad" : "good",
    joined(`${e.operation} ${e.status}`, e.error?.message),
  ],
  [c.TypeCommandFailed]: (e: c.CommandFailed) => [
    e.status === "failed" ? "Failed" : "Unconfirmed",
    "bad",
    joined(e.command, e.error?.message),
  ],
};

/** Puts an event in words. One of a type that is not known here, such as a capability's, shows its summary or its data. */
export function describe({ type, data = {} }: c.CloudEvent): Words {
  const {
    instance: _,
    home: _home,
    agent: _agent,
    workspace: _workspace,
    ...rest
  } = data as c.Ref & Partial<c.RunChanged & c.AgentMessage>;
  // The kernel's own types read as words. A capability's stay as they are.
  const name = type.startsWith("oats.") ? sentence(type.slice("oats.".length).replaceAll(".", " ")) : type;
  try {
    if (/^oats\.(schedule|trigger)\./.test(type) && rest.run)
      return [name, outcomeTone(rest.run.outcome), joined(rest.job, runWords(rest.run))];
    return known[type]?.(data as never) ?? [name, "neutral", typeof rest.summary === "string" ? rest.summary : JSON.stringify(rest)];
  } catch {
    return [name, "neutral", JSON.stringify(rest)]; // Its data is not what its type promises.
  }
}
