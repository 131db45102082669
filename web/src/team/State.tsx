import type { SessionState } from "../bus/contract";
import { Badge, type Tone } from "../parts/basics";
import type { Instance } from "../state/roster";

export const states: Record<SessionState, [words: string, tone: Tone]> = {
  "needs-input": ["Needs input", "warn"],
  error: ["Error", "bad"],
  working: ["Working", "busy"],
  starting: ["Starting", "busy"],
  idle: ["Idle", "good"],
  unknown: ["Unknown", "neutral"],
  stopped: ["Stopped", "neutral"],
  "not-launched": ["Not launched", "neutral"],
};

/** The exit code of a harness that SIGTERM has ended, as a stop does. */
const terminated = 143;

type Standing = Pick<Instance, "state" | "running" | "exitCode" | "problem">;

export function stateWords({ state, running, exitCode, problem }: Standing): string {
  if (problem) return "Damaged";
  // A harness that lives, and has not said what it is doing.
  if (state === "unknown" && running) return "Running";
  return state === "stopped" && exitCode && exitCode !== terminated ? `Exited ${exitCode}` : (states[state]?.[0] ?? state);
}

export const stateTone = (s: Standing): Tone => (s.problem ? "bad" : (states[s.state]?.[1] ?? "neutral"));

export const Dot = ({ of }: { of: Standing }) => <span class={`dot ${stateTone(of)} ${of.running ? "" : "hollow"}`} />;
export const StateBadge = ({ of }: { of: Standing }) => (
  <Badge tone={stateTone(of)}>
    <Dot of={of} />
    {stateWords(of)}
  </Badge>
);
