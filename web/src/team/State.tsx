import type { SessionState } from "../bus/contract";
import { outOfReach } from "../bus/socket";
import { Badge, type Tone } from "../parts/basics";
import type { Instance } from "../state/roster";

const states: Record<SessionState, [words: string, tone: Tone]> = {
  "needs-input": ["Needs input", "warn"],
  error: ["Error", "bad"],
  working: ["Working", "busy"],
  starting: ["Starting", "busy"],
  idle: ["Idle", "good"],
  unknown: ["Unknown", "neutral"],
  stopped: ["Stopped", "neutral"],
  "not-launched": ["Not launched", "neutral"],
};

/** The exit codes of a harness that SIGHUP or SIGTERM has ended, as a stop does. */
const stopCodes = new Set([129, 143]);

/** With a host it is the present state, which is known only while that is in reach. */
type Standing = Pick<Instance, "state" | "running" | "exitCode" | "problem"> & { host?: string };

const stale = ({ host }: Standing) => host !== undefined && outOfReach(host);

export function stateWords(standing: Standing): string {
  const { state, running, exitCode, problem } = standing;
  if (stale(standing)) return "Out of reach";
  if (problem) return "Damaged";
  // A harness that lives, and has not said what it is doing.
  if (state === "unknown" && running) return "Running";
  return state === "stopped" && exitCode && !stopCodes.has(exitCode) ? `Exited ${exitCode}` : (states[state]?.[0] ?? state);
}

export const stateTone = (s: Standing): Tone => (stale(s) ? "neutral" : s.problem ? "bad" : (states[s.state]?.[1] ?? "neutral"));

export const Dot = ({ of }: { of: Standing }) => <span class={`dot ${stateTone(of)} ${of.running ? "" : "hollow"}`} />;
export const StateBadge = ({ of }: { of: Standing }) => (
  <Badge tone={stateTone(of)}>
    <Dot of={of} />
    {stateWords(of)}
  </Badge>
);
