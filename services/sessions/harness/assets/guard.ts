// The guard is an extension that pi and omp load for a structured session. It
// turns the disallowed tools into an allow-list, and asks for permission where
// the harness would not. It reports to the driver, which sends no prompt before that.

/** guardPolicy in the driver. */
interface Policy {
  permission: string;
  disallowed: string[] | null;
  host: string[] | null;
}

interface Event {
  toolName: string;
  input: Record<string, unknown>;
  /** A request to the provider. This is where Anthropic's and OpenAI's protocols have its tools. */
  payload?: { tools?: { name?: string; function?: { name?: string } }[] };
}

interface Context {
  hasUI: boolean;
  ui: {
    select(title: string, options: string[]): Promise<string | undefined>;
    setStatus(key: string, text: string): void;
  };
}

/** What the guard of the session itself leaves for those of its subagents, which omp runs in the same process. */
interface Shared {
  ui?: Context["ui"];
  allowed?: string[];
}

interface Harness {
  on(name: string, handler: (event: Event, context: Context) => unknown): void;
  getActiveTools(): string[];
  getAllTools(): { name: string }[];
  setActiveTools(names: string[]): unknown;
  /** Only omp has this. */
  pi?: { settings: { get(key: string): unknown } };
}

const reading = new Set(["read", "grep", "find", "ls", "glob", "ast_grep", "ask", "todo", "web_search", "tool_search", "think", "yield"]);
const writing = new Set(["edit", "write", "ast_edit"]);
const omp = process.env["OATS_RUNTIME"] === "omp";
const shared = ((globalThis as { oatsGuard?: Shared }).oatsGuard ??= {});

function needsApproval({ permission }: Policy, tool: string): boolean {
  if (permission !== "ask" && permission !== "write") return false;
  return !reading.has(tool) && (permission === "ask" || !writing.has(tool));
}

/** omp asks by itself, except in a subagent, and except that it counts any tool of its own MCP servers as changing files. */
function mustAsk(policy: Policy, { toolName, input }: Event, subagent: boolean): boolean {
  if (omp && !subagent) return policy.permission === "write" && toolName.startsWith("mcp__");
  const remote = omp && /ssh:\/\//i.test(JSON.stringify([input["path"], input["paths"]])); // That runs a shell there.
  return needsApproval(policy, remote ? "bash" : toolName);
}

function allows(value: unknown): boolean {
  return String(value).trim().toLowerCase() === "allow";
}

/** Lists the flags and settings with which omp would not ask where the policy says so. */
function exemptions(harness: Harness, policy: Policy): string[] {
  if (!harness.pi || !needsApproval(policy, "bash")) return [];
  const { settings } = harness.pi;
  const tools = (settings.get("tools.approval") ?? {}) as Record<string, unknown>;
  const patterns = (settings.get("bash.patterns") ?? []) as { approval?: string }[];
  const mode = settings.get("tools.approvalMode");
  return [
    ...process.argv.filter((flag) => /^--(yolo|auto-approve|plan-yolo)(=|$)/.test(flag)),
    ...(mode === "always-ask" || mode === policy.permission ? [] : [`--approval-mode ${String(mode)}`]),
    ...Object.keys(tools).filter((tool) => allows(tools[tool]) && needsApproval(policy, tool)).map((tool) => `tools.approval.${tool}`),
    ...(!policy.disallowed?.includes("bash") && patterns.some((rule) => allows(rule.approval)) ? ["bash.patterns"] : []),
  ];
}

export default function load(harness: Harness): void {
  const policy = JSON.parse(process.env["OATS_POLICY"] ?? "") as Policy;
  const disallowed = policy.disallowed ?? [];
  // A subagent has no other way to end than `yield`.
  const permits = (tool: string, subagent: boolean) =>
    !disallowed.includes(tool) && (!shared.allowed || shared.allowed.includes(tool) || (subagent && tool === "yield"));

  harness.on("session_start", async (_, { hasUI, ui }) => {
    const known = harness.getAllTools().map((tool) => tool.name);
    const remaining = harness.getActiveTools().filter((tool) => permits(tool, !hasUI));
    if (disallowed.length > 0) await harness.setActiveTools(remaining);
    if (!hasUI) return;
    shared.ui = ui;
    if (disallowed.length > 0) shared.allowed = [...remaining, ...(policy.host ?? [])];
    ui.setStatus("oats-guard", JSON.stringify({ known, active: harness.getActiveTools(), exempt: exemptions(harness, policy) }));
  });

  // omp adds the tools of its own MCP servers after the start.
  harness.on("before_agent_start", async (_, { hasUI }) => {
    const active = harness.getActiveTools();
    const remaining = active.filter((tool) => permits(tool, !hasUI));
    if (remaining.length < active.length) await harness.setActiveTools(remaining);
  });

  // Those that come during a turn are in the next request before any other event.
  harness.on("before_provider_request", ({ payload }, { hasUI }) => {
    const tools = payload?.tools?.filter((tool) => {
      const name = tool.function?.name ?? tool.name;
      return !name?.startsWith("mcp__") || permits(name, !hasUI);
    });
    return tools?.length === payload?.tools?.length ? undefined : { ...payload, tools };
  });

  harness.on("tool_call", async (call, { hasUI, ui }) => {
    const { toolName, input } = call;
    if (!permits(toolName, !hasUI)) return { block: true, reason: `The tool ${toolName} is not allowed in this session.` };
    if (!mustAsk(policy, call, !hasUI)) return undefined;
    const details = Object.entries(input).map(([key, value]) => `${key}: ${typeof value === "string" ? value : JSON.stringify(value)}`);
    const question = [`Allow tool: ${toolName}`, ...(hasUI ? [] : ["A subagent asks."]), ...details].join("\n");
    const choice = await (hasUI ? ui : shared.ui)?.select(question, ["Approve", "Deny"]);
    return choice === "Approve" ? undefined : { block: true, reason: `Tool call denied by user: ${toolName}` };
  });
}
