import { test as base, expect, type Locator, type Page } from "@playwright/test";
import type { UICall, UIFrame } from "../src/bus/contract";
import { Machine } from "./machine";

export { expect };

export const test = base.extend<{ machine: Machine; open: () => Promise<void> }>({
  // oxlint-disable-next-line no-empty-pattern -- Playwright reads a fixture's needs from this pattern.
  machine: async ({}, use) => {
    const machine = await Machine.create();
    await use(machine);
    await machine.close();
  },

  /** Serves the app and opens it. A script's error, a breach of the policy or a request to another site fails the test. */
  open: async ({ machine, page }, use) => {
    const faults: string[] = [];
    page.on("pageerror", (error) => faults.push(String(error.stack)));
    page.on("console", (message) => /Content Security Policy|Trusted/.test(message.text()) && faults.push(message.text()));
    page.on("request", (request) => new URL(request.url()).hostname !== "127.0.0.1" && faults.push(request.url()));
    await use(async () => void (await page.goto((await machine.serve()).url)));
    expect(faults).toEqual([]);
  },
});

export const row = (page: Page, name: string) =>
  page
    .getByRole("tree", { name: "Agents" })
    .getByRole("treeitem")
    .filter({ has: page.getByText(name, { exact: true }) });
export const pane = (page: Page, n = 1) => page.getByRole("region", { name: `Pane ${n}` });
export const screen = (within: Page | Locator) => within.locator(".xterm-rows");
export const button = (within: Page | Locator, name: string) => within.getByRole("button", { name, exact: true });
export const dialog = (page: Page) => page.getByRole("dialog");
export const visit = (page: Page, name: string) => page.getByRole("link", { name }).click();
export const section = (page: Page, name: string) => page.getByRole("tab", { name, exact: true }).click();

export async function control(page: Page, name: string, n = 1) {
  await row(page, name).click();
  await expect(pane(page, n).getByText("You have control")).toBeVisible();
  await expect(screen(pane(page, n))).toContainText(`ready ${name}`);
}

export async function enter(page: Page, line: string) {
  await page.keyboard.type(line);
  await page.keyboard.press("Enter");
}

export async function submit(page: Page, verb: string) {
  await button(dialog(page), verb).click();
  await expect(dialog(page)).toBeHidden();
}

/** Writes the stand-in provider as a package beside the workspace. */
export function packProvider(machine: Machine): string {
  const about = { version: "1.0.0", description: "Keeps notes.", compatibility: { oats: ">=0.22.0" } };
  const operations = {
    inspect: { kind: "view", command: "show", description: "What it has noted." },
    note: { command: "note", description: "Adds a note.", args: [{ name: "text", required: true, description: "What to remember." }] },
    harvest: { command: "harvest", description: "Adds its notes to the soul." },
    mumble: { command: "mumble" },
  };
  const commands = Object.fromEntries(["show", "note", "harvest", "mumble"].map((name) => [name, `provider ${name}`]));
  const settings = { keep: { default: "all", values: ["all", "latest"] } };
  machine.standIn("provider");
  machine.write("../notes/c/provider", machine.read("../bin/provider"));
  machine.write(
    "../notes/c/oats.json",
    JSON.stringify({ capability: "acme.notes", ...about, layer: "knowledge", command: "notes", commands, operations, settings }),
  );
  machine.write("../notes/oats-package.json", JSON.stringify({ package: "acme.notes", ...about, capabilities: ["c"] }));
  return `${machine.dir}/notes`;
}

export async function useProvider(machine: Machine) {
  await machine.oats("install", packProvider(machine));
  await machine.oats("use", "acme.notes");
  await machine.oats("trust", "acme.notes");
}

/** A query that is on its way at that moment starts another daemon, so this may take a second try. */
export async function stopDaemon(page: Page, machine: Machine) {
  await expect(async () => {
    await machine.oats("daemon", "stop");
    await expect(page.locator(".banner")).toContainText("the daemon is not running", { timeout: 3000 });
    expect(await machine.json("daemon", "status")).toMatchObject({ running: false });
  }).toPass();
}

/** Notes the page's calls. The answers to its commands wait until they are released. */
export async function slowBus(page: Page) {
  const calls: UICall[] = [];
  const held: Array<() => void> = [];
  const commands = () => calls.filter(({ kind }) => kind === "command");
  await page.routeWebSocket(/api\/bus/, (socket) => {
    const server = socket.connectToServer();
    socket.onMessage((message) => {
      calls.push(JSON.parse(String(message)) as UICall);
      server.send(message);
    });
    server.onMessage((message) => {
      const { id, step } = JSON.parse(String(message)) as UIFrame;
      if (!step && commands().some((call) => call.id === id)) held.push(() => socket.send(message));
      else socket.send(message);
    });
  });
  const release = async () => {
    await expect.poll(() => held.length).toBeGreaterThan(0);
    for (const send of held.splice(0)) send();
  };
  return { calls, commands, release };
}
