import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";
import type { Page } from "@playwright/test";
import { test as base, control, enter, expect, row, screen } from "./fixtures";
import { Machine } from "./machine";

const test = base.extend<{ far: Machine }>({
  // oxlint-disable-next-line no-empty-pattern -- Playwright reads a fixture's needs from this pattern.
  far: async ({}, use) => {
    const far = await Machine.create();
    await use(far);
    await far.close();
  },
});

async function freePort(): Promise<number> {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return port;
}

/** An agent on the other machine appears live, takes keys, and gets a dropped file there. */
async function steer(page: Page, far: Machine) {
  const { home } = await far.spawn("far");
  await expect(page.getByRole("treeitem", { name: /shop.*build/ })).toBeVisible();
  await far.oats("instance", "waiting", "dev-far");
  await expect(page).toHaveTitle("(1) OATS");
  await control(page, "dev-far");
  await enter(page, "hello");
  await expect(screen(page)).toContainText("got <hello>");
  await screen(page).evaluate((element) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File(["over there"], "note.txt"));
    element.dispatchEvent(new DragEvent("drop", { bubbles: true, dataTransfer }));
  });
  await expect(screen(page)).toContainText("note.txt");
  expect(far.read(`${home}/.oats-attachments/note.txt`)).toBe("over there");
}

/** An entry in the middle of a turn, which no event comes with, appears. */
async function converse(page: Page, far: Machine) {
  far.standIn("pi");
  const { home } = await far.spawn("talk", "--runtime", "pi", "--mode", "rpc", "--task", "Hello");
  await row(page, "dev-talk").click();
  await page.getByLabel("Prompt", { exact: true }).fill("ponder");
  await page.keyboard.press("Enter");
  await expect(page.getByRole("log")).toContainText("ponder");
  far.write(`${home}/go-on`, "");
  await expect(page.getByRole("log")).toContainText("Still thinking.");
}

test("an agent on another host of the hub is steered, and stays listed while that is offline", async ({ page, far, machine, open }) => {
  const hub = machine.start("oats", "hub", "run", "--listen", `127.0.0.1:${await freePort()}`);
  await Promise.race([once(hub.stdout, "data"), once(hub.stderr, "data")]);
  for (const [name, host] of [
    ["laptop", machine],
    ["build", far],
  ] as const) {
    await machine.oats("hub", "invite", name, "--output", `${host.dir}/invitation`);
    await host.oats("host", "join", `${host.dir}/invitation`, "--accept-commands", "--workspace", host.repo);
  }
  await open();
  await steer(page, far);
  await far.oats("daemon", "stop");
  await expect(row(page, "dev-far")).toContainText("Out of reach");
  await expect(page.locator(".instance-heading")).toContainText("Out of reach");
  await expect(page.getByText("Not attached")).toBeVisible();
  await far.oats("instance", "idle", "dev-far");
  await expect(row(page, "dev-far")).toContainText("Idle");
  await converse(page, far);
  await far.oats("daemon", "stop");
  await page.reload();
  await expect(page.getByText("Waiting for this agent's host")).toBeVisible();
});

test("an agent on a registered server is steered, and a server that is away holds up nothing", async ({ page, far, machine, open }) => {
  // It stands in for ssh: the last argument is the command for the login's shell.
  const login = Object.entries(far.env)
    .map(([name, value]) => `${name}='${value}'`)
    .join(" ");
  machine.write(
    "../bin/ssh",
    `#!/bin/sh\ncase "$*" in *nowhere*) echo 'no route' >&2; exit 255 ;; esac\nfor last; do :; done\n${login} exec sh -c "$last"\n`,
  );
  await machine.oats("server", "add", "away", "--ssh", "nowhere", "--workspace", "/srv");
  await machine.oats("server", "add", "build", "--ssh", "box", "--workspace", far.repo);
  await open();
  await expect(page.getByRole("alert")).toContainText("away: ");
  await steer(page, far);
  await converse(page, far);
});
