// A scratch machine: its own HOME, state directory and PATH, with the built binary and one workspace.
import { type ChildProcessWithoutNullStreams, execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { promisify } from "node:util";
import type { SessionInfo, SpawnResult } from "../src/bus/contract";

export const source = resolve(import.meta.dirname, "../..");

export function find(program: string): string {
  const dirs = [...(process.env.PATH ?? "").split(":"), "/usr/sbin"];
  const found = dirs.map((dir) => join(dir, program)).find((path) => existsSync(path));
  if (!found) throw new Error(`missing optional program: ${program}`);
  return found;
}

export class Machine {
  readonly dir = realpathSync(mkdtempSync(join(tmpdir(), "oats-web-")));
  readonly repo = join(this.dir, "shop");
  // The PATH is minimal, so that no real harness is ever found.
  readonly env = {
    HOME: this.dir,
    OATS_HOME_DIR: join(this.dir, "state"),
    PATH: join(this.dir, "bin"),
    USER: "me",
    LANG: "C.UTF-8",
    TERM: "xterm-256color",
    GIT_CONFIG_NOSYSTEM: "1",
  };
  readonly #children: ChildProcessWithoutNullStreams[] = [];
  readonly #repos: string[] = [];

  static async create(): Promise<Machine> {
    const machine = new Machine();
    machine.write("../.gitconfig", "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n");
    machine.write("../bin/agent", readFileSync(join(import.meta.dirname, "stand-ins/agent"), "utf8"));
    symlinkSync(join(source, "bin/oats"), join(machine.env.PATH, "oats"));
    for (const name of "git sh awk cat cut head mkdir script sed seq sleep stty tail tr wc".split(" "))
      symlinkSync(find(name), join(machine.env.PATH, name));
    await machine.addWorkspace("shop");
    return machine;
  }

  /** Makes a repository with the soul dev, whose harness is the stand-in agent. */
  async addWorkspace(name: string): Promise<string> {
    const repo = join(this.dir, name);
    this.#repos.push(repo);
    this.write(`${repo}/oats-config.yaml`, "runtimes:\n  script: {command: [agent]}\n");
    this.write(`${repo}/agents/dev/soul/soul.yaml`, "name: dev\ndescription: Builds features\nruntime: script\nwork: worktree\n");
    this.write(`${repo}/agents/dev/soul/AGENTS.md`, "Write small, tested changes.\n");
    this.write(
      `${repo}/cart.ts`,
      "export function total(items: Item[]) {\n  return items.reduce((sum, item) => sum + item.price, 0);\n}\n",
    );
    await this.run("sh", "-c", 'cd "$0" && git init -q && git add -A && git commit -qm Start && oats trust --all', repo);
    return repo;
  }

  /** Puts a script from stand-ins/ on the PATH. */
  standIn(name: string) {
    this.write(`../bin/${name}`, readFileSync(join(import.meta.dirname, "stand-ins", name), "utf8"));
  }

  write(path: string, content: string) {
    const file = resolve(this.repo, path);
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, content, { mode: content.startsWith("#!") ? 0o755 : 0o644 });
  }

  /** A file that is not there reads as empty. */
  read(path: string): string {
    const file = resolve(this.repo, path);
    return existsSync(file) ? readFileSync(file, "utf8") : "";
  }

  async run(program: string, ...args: string[]): Promise<string> {
    return (await promisify(execFile)(program, args, { cwd: this.repo, env: this.env, maxBuffer: 1 << 28 })).stdout;
  }

  oats(...args: string[]): Promise<string> {
    return this.run("oats", ...args);
  }

  async json<T>(...args: string[]): Promise<T> {
    const answer = JSON.parse(await this.oats(...args, "--json")) as { result?: T };
    return answer.result ?? (answer as T);
  }

  spawn(purpose: string, ...flags: string[]): Promise<SpawnResult> {
    return this.json("spawn", "dev", "--purpose", purpose, ...flags);
  }

  session(name: string): Promise<SessionInfo> {
    return this.json("session", "inspect", name);
  }

  /** Starts a program that runs until it is stopped, or the machine is closed. */
  start(program: string, ...args: string[]): ChildProcessWithoutNullStreams {
    const child = spawn(program, args, { cwd: this.repo, env: this.env });
    this.#children.push(child);
    return child;
  }

  async serve(...flags: string[]): Promise<{ url: string; server: ChildProcessWithoutNullStreams }> {
    const server = this.start("oats", "ui", "--no-open", "--json", ...flags);
    const [line] = (await once(createInterface(server.stdout), "line")) as [string];
    const { result } = JSON.parse(line) as { result?: { url: string } };
    if (!result) throw new Error(line);
    return { url: result.url, server };
  }

  async close() {
    await Promise.all(this.#children.map(stop));
    for (const repo of this.#repos) {
      const { agents } = await this.json<{ agents: Array<{ instances: Array<{ home: string; running: boolean }> }> }>(
        "status",
        "--dir",
        repo,
      );
      for (const { home, running } of agents.flatMap((agent) => agent.instances))
        if (running) await this.oats("session", "stop", "--home", home);
    }
    await this.oats("daemon", "stop");
    await promisify(execFile)("chmod", ["-R", "u+w", this.dir]);
    rmSync(this.dir, { recursive: true });
  }
}

export async function stop(child: ChildProcessWithoutNullStreams) {
  if (child.exitCode === null && child.signalCode === null && child.kill()) await once(child, "exit");
}
