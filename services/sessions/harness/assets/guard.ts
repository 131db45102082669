// The guard is an extension that pi and omp load for a structured session. It
// turns the disallowed tools into an allow-list, and asks for permission where
// pi would not. It reports to the driver, which sends no prompt before that.

/** guardPolicy in the driver. */
interface Policy {
  permission: string;
  disallowed: string[] | null;
  host: string[] | null;
}

interface Event {
  toolName: string;
  input: Record<string, unknown>;
}

interface Context {
  hasUI: boolean;
  ui: {
    select(title: string, options: string[]): Promise<string | undefined>;
    setStatus(key: string, text: string): void;
  };
}

interface Harness {
  on(name: string, handler: (event: Event, context: Context) => unknown): void;
  getActiveTools(): string[];
  getAllTools(): { name: string }[];
  setActiveTools(names: string[]): unknown;
  /** Only omp has this. */
  pi?: { settings: { get(key: string): unknown } };
}

const reading = new Set(["read", "grep", "find", "ls", "glob", "ast_grep", "ask", "todo", "web_search", "tool_search"]);
const writing = new Set(["edit", "write", "ast_edit"]);

function needsApproval({ permission }: Policy, tool: string): boolean {
  if (permission !== "ask" && permission !== "write") return false;
  return !reading.has(tool) && (permission === "ask" || !writing.has(tool));
}

function allows(value: unknown): boolean {
  return String(value).trim().toLowerCase() === "allow";
}

/** Lists the settings with which omp would not ask where the policy says so. */
function exemptions(harness: Harness, policy: Policy): string[] {
  const tools = (harness.pi?.settings.get("tools.approval") ?? {}) as Record<string, unknown>;
  const patterns = (harness.pi?.settings.get("bash.patterns") ?? []) as { approval?: string }[];
  const found = Object.keys(tools).filter((tool) => allows(tools[tool]) && needsApproval(policy, tool)).map((tool) => `tools.approval.${tool}`);
  const shell = needsApproval(policy, "bash") && !policy.disallowed?.includes("bash");
  return shell && patterns.some((rule) => allows(rule.approval)) ? [...found, "bash.patterns"] : found;
}

export default function load(harness: Harness): void {
  const policy = JSON.parse(process.env["OATS_POLICY"] ?? "") as Policy;
  const disallowed = policy.disallowed ?? [];
  let allowed: string[] | undefined;

  harness.on("session_start", async (_, context) => {
    const known = harness.getAllTools().map((tool) => tool.name);
    const remaining = harness.getActiveTools().filter((tool) => !disallowed.includes(tool));
    if (disallowed.length > 0) await harness.setActiveTools(remaining);
    if (!context.hasUI) return; // A subagent has tools of its own.
    if (disallowed.length > 0) allowed = [...remaining, ...(policy.host ?? [])];
    context.ui.setStatus("oats-guard", JSON.stringify({ known, active: harness.getActiveTools(), exempt: exemptions(harness, policy) }));
  });

  harness.on("tool_call", async ({ toolName, input }, context) => {
    if (disallowed.includes(toolName) || (context.hasUI && allowed && !allowed.includes(toolName))) {
      return { block: true, reason: `The tool ${toolName} is not allowed in this session.` };
    }
    if (process.env["OATS_RUNTIME"] === "omp" || !needsApproval(policy, toolName)) return undefined;
    const details = Object.entries(input).map(([key, value]) => `${key}: ${typeof value === "string" ? value : JSON.stringify(value)}`);
    const choice = await context.ui.select([`Allow tool: ${toolName}`, ...details].join("\n"), ["Approve", "Deny"]);
    return choice === "Approve" ? undefined : { block: true, reason: `Tool call denied by user: ${toolName}` };
  });
}
