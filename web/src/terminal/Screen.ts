import { signal } from "@preact/signals";
import { ask, decodeBytes, queries } from "../bus/calls";
import type { BusError, Size, UITerminalInput, UITerminalNews, ViewMode, ViewStatus } from "../bus/contract";
import { openSocket } from "../bus/key";
import { screenReader } from "../shell/theme";
import { newEmulator } from "./emulator";

/** A viewer of this size has the session's, whatever that is. */
const sessionsOwn: Size = { columns: 0, rows: 0 };
/** Keys go in pieces of this size, so that no paste is too large for a message. */
const piece = 64 << 10;

/**
 * An instance's terminal and its one attachment. It lives outside the views, so
 * that it goes from pane to pane, and behind other tabs, without attaching again.
 */
export class Screen {
  /** Who has control. It is unset while the screen is not attached. */
  readonly status = signal<ViewStatus | undefined>(undefined);
  readonly failure = signal<BusError | undefined>(undefined);

  readonly #target: { host: string; home: string };
  readonly #element = document.createElement("div");
  readonly #emulator = newEmulator();
  readonly #term = this.#emulator.term;
  readonly #resized = new ResizeObserver(() => this.#fit());
  #socket: WebSocket | undefined;
  /** Keys that were typed while it attached. */
  #early: Array<Uint8Array<ArrayBuffer>> = [];
  #mode: ViewMode = "resume";
  #pid: number | undefined;
  #blank = true;
  readonly #unwatch = screenReader.subscribe((on) => (this.#term.options.screenReaderMode = on));

  constructor(host: string, home: string) {
    this.#target = { host, home };
    this.#element.className = "screen";
    this.#term.onData((text) => this.#type(new TextEncoder().encode(text)));
    this.#term.onBinary((text) => this.#type(Uint8Array.from(text, (letter) => letter.charCodeAt(0))));
    this.#term.onCursorMove(() => this.#keepCursorInView());
    this.#resized.observe(this.#element);
  }

  mount(parent: HTMLElement) {
    parent.replaceChildren(this.#element);
    if (!this.#term.element) this.#term.open(this.#element);
    this.#fit();
    this.#term.refresh(0, this.#term.rows - 1);
  }

  /** Shows the execution with this process, or without one what the last has left. */
  follow(pid: number | undefined, mode: ViewMode) {
    if (pid === undefined) {
      if (this.#blank) void this.#showLog();
    } else if (pid !== this.#pid || !this.#socket) {
      this.attach(this.#pid === undefined ? mode : this.#mode);
    }
    this.#pid = pid;
  }

  attach(mode: ViewMode) {
    this.#socket?.close();
    this.#mode = mode === "observe" ? mode : "resume";
    this.status.value = this.failure.value = undefined;
    this.#blank = false;
    this.#term.write("\x1bc");
    this.#fit();
    const size = mode === "observe" ? sessionsOwn : this.#size();
    const socket = openSocket("terminal", { ...this.#target, mode, columns: `${size.columns}`, rows: `${size.rows}` });
    this.#socket = socket;
    socket.addEventListener("message", ({ data }: MessageEvent<string | ArrayBuffer>) => {
      if (this.#socket !== socket) return;
      if (typeof data === "string") this.#hear(JSON.parse(data) as UITerminalNews);
      else this.#term.write(new Uint8Array(data), () => this.#socket === socket && this.#say({ shown: true }));
    });
    socket.addEventListener("close", ({ wasClean }) => {
      if (this.#socket !== socket) return;
      if (!wasClean) this.failure.value = { code: "", message: "Not attached" };
      this.#socket = this.status.value = undefined;
      this.#early = [];
    });
  }

  /** Pastes text without Enter. It reports whether it had the control to. */
  insert(text: string): boolean {
    if (this.status.peek()?.inControl) this.#term.paste(text);
    return this.status.peek()?.inControl === true;
  }

  focus() {
    this.#term.focus();
  }

  dispose() {
    this.#socket?.close();
    this.#socket = this.status.value = undefined;
    this.#resized.disconnect();
    this.#unwatch();
    this.#term.dispose();
  }

  #hear({ status, error }: UITerminalNews) {
    if (error || !status || status.ended) {
      this.failure.value = error;
      return;
    }
    const before = this.status.peek();
    this.status.value = status;
    if (status.inControl) {
      if (!before) this.#say({ size: this.#size() });
      for (const keys of this.#early) this.#type(keys);
    } else {
      this.#observe(status.size, before);
    }
    this.#early = [];
  }

  /** An observer takes the session's size, and scrolls if its pane is smaller. */
  #observe(size: Size, before: ViewStatus | undefined) {
    this.#mode = "observe";
    if (!before || before.inControl) this.#say({ size: sessionsOwn });
    if (size.columns === this.#term.cols && size.rows === this.#term.rows) return;
    this.#term.resize(size.columns, size.rows);
    this.#say({ repaint: true });
  }

  #keepCursorInView() {
    if (this.status.peek()?.inControl !== false) return;
    const { scrollHeight, clientHeight } = this.#element;
    // Harnesses draw a few lines of status below their input.
    this.#element.scrollTop = ((this.#term.buffer.active.cursorY + 4) / this.#term.rows) * scrollHeight - clientHeight;
  }

  #size(): Size {
    return { columns: this.#term.cols, rows: this.#term.rows };
  }

  #fit() {
    const status = this.status.peek();
    if (this.#element.clientWidth === 0 || (status && !status.inControl)) return;
    const before = this.#size();
    this.#emulator.fit.fit();
    if (status && (before.columns !== this.#term.cols || before.rows !== this.#term.rows)) this.#say({ size: this.#size() });
  }

  #say(input: UITerminalInput) {
    if (this.#socket?.readyState === WebSocket.OPEN) this.#socket.send(JSON.stringify(input));
  }

  #type(keys: Uint8Array<ArrayBuffer>) {
    if (!this.#socket) return;
    if (!this.status.peek()) this.#early.push(keys);
    else for (let at = 0; at < keys.length; at += piece) this.#socket.send(keys.subarray(at, at + piece));
  }

  async #showLog() {
    this.#blank = false;
    const { host, home } = this.#target;
    for (let offset: number | undefined = 0; offset !== undefined;) {
      // Without a log there is nothing to show, and the bar says how it ended.
      const output: { data: string | null; next: number } | undefined = await ask(host, queries.ReadOutput, { home, offset }).catch(
        () => undefined,
      );
      if (!output?.data || this.#socket) return;
      this.#term.write(decodeBytes(output.data));
      offset = output.next;
    }
  }
}
