// The bridge is an extension that pi and omp load for one launch. It tells the
// session's holder what the harness is doing, and takes messages from it. Both
// directions are lines of JSON: Signal in signal.go, and order in the holder.

import { mkdtempSync, rmSync, symlinkSync } from "node:fs";
import { connect, type Socket } from "node:net";
import { basename, dirname, join } from "node:path";
import { createInterface } from "node:readline";

interface Signal {
  state?: "working" | "idle" | "error";
  reason?: string;
  conversation?: { id: string; transcript: string };
  prompt?: string;
  summary?: string;
  opens?: string;
  closes?: string;
}

interface Order {
  text?: string;
  interrupt?: boolean;
}

// The part of the extension API that the bridge uses. Each harness ignores the other's events.
interface Message {
  role: string;
  content?: string | { text?: string }[];
  stopReason?: string;
  errorMessage?: string;
}

interface Event {
  text?: string;
  source?: string;
  title?: string;
  toolName?: string;
  toolCallId?: string;
  message?: Message;
  messages?: Message[];
  willContinue?: boolean;
  success?: boolean;
  finalError?: string;
  aborted?: boolean;
  compactionEntry?: { summary: string };
}

interface Context {
  hasUI: boolean;
  sessionManager: { getSessionId(): string; getSessionFile(): string | undefined };
  ui: { getEditorText(): string; setEditorText(text: string): void };
  isIdle(): boolean;
  abort(): void;
}

/** A function that shows a dialog. If it is our wrapper, plain is the harness's own. */
type Dialog = ((...args: unknown[]) => Promise<unknown>) & { plain?: Dialog };

interface Harness {
  on(name: string, handler: (event: Event, context: Context) => unknown): void;
  sendUserMessage(text: string, options?: { deliverAs: "steer" | "followUp" }): void;
}

/** Connects to a socket. A path that is too long for that is reached through a link. */
function dial(path: string): Socket {
  if (Buffer.byteLength(path) <= 103) return connect(path);
  const short = mkdtempSync("/tmp/oats");
  symlinkSync(dirname(path), join(short, "d"));
  const tidy = () => rmSync(short, { recursive: true, force: true });
  return connect(join(short, "d", basename(path))).once("connect", tidy).once("close", tidy);
}

function textOf({ content = "" }: Message): string {
  return typeof content === "string" ? content : content.map((part) => part.text ?? "").join("\n");
}

const dialogKinds = ["select", "confirm", "input", "editor", "custom", "askDialog"];

class Bridge {
  private link: Socket | undefined;
  private context: Context | undefined;
  /** The provider's error, if the last run ended in one. */
  private failure: string | undefined;
  /** Messages that wait for the end of a compaction, during which pi refuses them. */
  private deferred: string[] | undefined;
  /** The last message that was sent. */
  private last = "";
  /** Counts the dialogs that extensions have opened. */
  private dialogs = 0;
  private readonly omp = process.env["OATS_RUNTIME"] === "omp";
  private readonly harness: Harness;
  private readonly socket: string;

  constructor(harness: Harness, socket: string) {
    this.harness = harness;
    this.socket = socket;
  }

  /** Handles an event of the session in the terminal, and none of a subagent's. */
  private on(names: string, handler: (event: Event, context: Context) => unknown): void {
    for (const name of names.split(" ")) {
      this.harness.on(name, (event, context) => {
        if (!context.hasUI) return undefined;
        this.context = context;
        return handler(event, context);
      });
    }
  }

  private report(signal: Signal): void {
    if (!this.link) {
      this.link = dial(this.socket).unref();
      this.link.write('{"bridge":true}\n');
      // The link fails only when the holder is gone, and the terminal with it.
      createInterface(this.link).on("error", () => {}).on("line", (line) => this.obey(JSON.parse(line) as Order));
    }
    this.link.write(JSON.stringify(signal) + "\n");
  }

  /** The holder has chosen the moment, so a message joins any run. For omp that is the default. */
  private obey({ text, interrupt }: Order): void {
    if (interrupt) this.context?.abort();
    if (text) this.last = text;
    if (text && this.deferred) this.deferred.push(text);
    else if (text) this.harness.sendUserMessage(text, this.omp ? undefined : { deliverAs: "steer" });
  }

  /** An abort moves a waiting message into the editor. This sends it from there. */
  private rescue({ ui }: Context): void {
    const [text, draft] = [this.last.trim(), ui.getEditorText()];
    if (!text || !draft.includes(text)) return;
    ui.setEditorText(draft.replace(text, "").trimStart());
    setTimeout(() => this.obey({ text }), 0);
  }

  private settle(): void {
    this.report(this.failure ? { state: "error", reason: this.failure } : { state: "idle" });
  }

  /** Nothing says whether a run follows a compaction, so this looks once the harness has moved on. */
  private settleIfIdle(): void {
    setTimeout(() => {
      const texts = this.deferred ?? [];
      this.deferred = undefined;
      if (!this.link) return;
      if (this.context?.isIdle()) this.settle();
      for (const text of texts) this.obey({ text });
    }, 200).unref();
  }

  followSession(home: string): void {
    this.harness.on("resources_discover", () => ({ skillPaths: [join(home, ".agents", "skills")] }));
    this.on("session_start session_switch session_branch", (_, context) => {
      const conversation = { id: context.sessionManager.getSessionId(), transcript: context.sessionManager.getSessionFile() ?? "" };
      this.report({ conversation, state: context.isIdle() ? "idle" : "working" });
    });
    // After a reload or a new session, pi makes another bridge.
    this.on("session_shutdown", () => {
      this.link?.end();
      this.link = undefined;
    });
    // pi drops its opening prompt if another extension has begun a run. Sent from here, it queues.
    this.on("input", ({ text, source }) => {
      if (this.omp || source === "extension" || !text?.startsWith(`<file name="${join(home, "TASK.md")}">`)) return undefined;
      this.harness.sendUserMessage(text, { deliverAs: "followUp" });
      return { action: "handled" };
    });
  }

  followRuns(): void {
    this.on("agent_start", () => {
      this.failure = undefined;
      this.report({ state: "working" });
    });
    this.on("message_start", ({ message }) => {
      if (message?.role === "user") this.report({ state: "working", prompt: textOf(message) });
    });
    // This also comes between retries. pi settles later; omp says here whether it goes on.
    this.on("agent_end", ({ messages, willContinue }) => {
      const last = messages?.findLast((message) => message.role === "assistant");
      this.failure = last?.stopReason === "error" ? last.errorMessage || "the provider failed" : undefined;
      if (this.omp && !willContinue) this.settle();
    });
    this.on("agent_settled", ({ aborted }, context) => {
      if (aborted) this.failure = undefined;
      if (aborted) this.rescue(context);
      this.settle();
    });
    this.on("auto_retry_end", ({ success, finalError }) => {
      if (success) return;
      this.failure = finalError ?? this.failure;
      this.settleIfIdle();
    });
    this.on(this.omp ? "auto_compaction_start" : "session_before_compact", () => {
      if (!this.omp) this.deferred ??= [];
      this.report({ state: "working" });
    });
    this.on("session_compact", ({ compactionEntry }) => this.report({ summary: compactionEntry?.summary ?? "" }));
    this.on("session_compact session_compact_failed auto_compaction_end", () => this.settleIfIdle());
  }

  /**
   * omp has no event for a dialog of an extension, so this wraps the functions that all extensions share.
   * A handler sees them through a proxy, which passes descriptors and assignments on to the real object.
   */
  private wrapDialogs(ui: object): void {
    for (const kind of dialogKinds) {
      const found = Object.getOwnPropertyDescriptor(ui, kind)?.value as Dialog | undefined;
      const plain = found?.plain ?? found;
      if (!plain) continue;
      const wrapped: Dialog = async (...args) => {
        const name = `dialog ${++this.dialogs}`;
        this.report({ opens: name, reason: typeof args[0] === "string" ? args[0] : "an extension asks a question" });
        try {
          return await plain.apply(ui, args);
        } finally {
          this.report({ closes: name });
        }
      };
      Reflect.set(ui, kind, Object.assign(wrapped, { plain }));
    }
  }

  followDialogs(): void {
    if (this.omp) this.on("session_start session_switch", (_, { ui }) => this.wrapDialogs(ui));
    this.on("ui_prompt_start", ({ title }) => this.report({ opens: "prompt", reason: title ?? "an extension asks a question" }));
    this.on("ui_prompt_end", () => this.report({ closes: "prompt" }));
    this.on("tool_approval_requested", (event) => this.report({ opens: `approval ${event.toolCallId}`, reason: `it asks for permission to use ${event.toolName}` }));
    this.on("tool_approval_resolved", (event) => this.report({ closes: `approval ${event.toolCallId}` }));
    this.on("tool_execution_start", ({ toolName, toolCallId }) => {
      if (this.omp && toolName === "ask") this.report({ opens: `ask ${toolCallId}`, reason: "it asks a question" });
    });
    this.on("tool_execution_end", ({ toolName, toolCallId }) => {
      if (toolName === "ask") this.report({ closes: `ask ${toolCallId}` });
    });
  }
}

export default function load(harness: Harness): void {
  const { OATS_SIGNAL_SOCKET: socket, OATS_INSTANCE_HOME: home } = process.env;
  if (!socket || !home) return;
  const bridge = new Bridge(harness, socket);
  bridge.followSession(home);
  bridge.followRuns();
  bridge.followDialogs();
}
