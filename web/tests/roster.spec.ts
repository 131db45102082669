import { once } from "node:events";
import { button, dialog, enter, expect, row, screen, slowBus, test } from "./fixtures";
import { stop } from "./machine";

test("the roster shows lineage across workspaces, and who needs you first", async ({ page, machine, open }) => {
  await machine.spawn("lead");
  await machine.spawn("other");
  await page.addInitScript(() => {
    document.hasFocus = () => false;
    Object.assign(window, {
      Notification: class extends EventTarget {
        static permission = "granted";
        static requestPermission() {}
        constructor(title: string) {
          super();
          document.body.dataset.notice = title;
        }
      },
    });
  });
  await open();
  await button(page, "Switch notices on").click();
  await machine.spawn("child", "--parent", "dev-lead");
  await machine.spawn("post", "--dir", await machine.addWorkspace("blog"));
  await expect(page.getByRole("tree", { name: "Agents" }).locator(".name")).toHaveText([
    "blog",
    "dev-post",
    "shop",
    "dev-lead",
    "dev-child",
    "dev-other",
  ]);
  await expect(row(page, "dev-child")).toHaveAttribute("aria-level", "3");

  await machine.oats("instance", "waiting", "dev-child", "--reason", "Which database?");
  await expect(page.getByRole("tree", { name: "Needs you" })).toContainText("Which database?");
  await expect(page).toHaveTitle("(1) OATS");
  await expect(page.locator("body")).toHaveAttribute("data-notice", "dev-child needs you");
  await page.keyboard.press("Control+Shift+Y");
  await expect(screen(page)).toContainText("ready dev-child");

  await machine.oats("retire", "dev-child");
  await expect(page).toHaveTitle("OATS");
  await expect(page.getByRole("tab", { name: "dev-child" })).toHaveCount(0);
});

test("the keyboard alone reaches an agent and its actions", async ({ page, machine, open }) => {
  await machine.spawn("api");
  await machine.spawn("login");
  await open();
  await expect(row(page, "dev-login")).toBeVisible();
  await page.keyboard.press("Control+Shift+L");
  await expect(row(page, "shop")).toBeFocused();
  await page.keyboard.press("ArrowDown");
  await page.keyboard.press("Enter");
  await expect(screen(page)).toContainText("ready dev-api");
  await page.keyboard.press("Control+Shift+K");
  await expect(dialog(page)).toBeVisible();
  await enter(page, "login");
  await expect(screen(page)).toContainText("ready dev-login");
  await enter(page, "here");
  await expect(screen(page)).toContainText("got <here>");
  await page.keyboard.press("Control+Shift+K");
  await expect(dialog(page)).toBeVisible();
  await enter(page, "stop");
  await button(dialog(page), "Stop").press("Enter");
  await expect.poll(async () => (await machine.session("dev-login")).state).toBe("stopped");
});

test("200 commits under an open page meet no lock, and appear in order", async ({ page, machine, open }) => {
  const { home } = await machine.spawn("a");
  await open();
  await row(page, "dev-a").click();
  await page.getByRole("tab", { name: "Changes" }).click();
  await machine.run(
    "sh",
    "-ec",
    'cd "$0"; for n in $(seq 200); do echo $n >>count; git add count; git commit -qm "Step $n"; done',
    `${home}/work`,
  );
  await expect(page.getByRole("tabpanel")).toContainText("+200");
  await page.getByRole("link", { name: "Activity" }).click();
  await page.getByRole("searchbox").fill("committed");
  await expect(page.getByRole("list", { name: "Events" }).locator(".detail")).toHaveText(
    Array.from({ length: 200 }, (_, i) => new RegExp(`^Step ${200 - i} `)),
  );
});

test("messages and commits show without the roster being read again", async ({ page, machine, open }) => {
  const { home } = await machine.spawn("a");
  await machine.oats("instance", "waiting", "dev-a");
  const bus = await slowBus(page);
  await open();
  await row(page, "dev-a").click();
  await page.getByRole("tab", { name: "Events" }).click();
  await machine.run("git", "-C", `${home}/work`, "commit", "--allow-empty", "-qm", "Think");
  await expect(page.getByRole("tabpanel")).toContainText("Think");
  await machine.oats("send", "dev-a", "Hello");
  await expect(page.locator(".instance-heading")).toContainText("1 message waiting");
  await machine.oats("instance", "idle", "dev-a");
  await expect(page.locator(".instance-heading")).not.toContainText("waiting");
  expect(bus.calls.filter(({ name }) => name === "overview")).toHaveLength(1);
});

test("an idle page asks for nothing", async ({ page, machine, open }) => {
  await machine.spawn("a");
  const sent: unknown[] = [];
  page.on("websocket", (socket) => socket.on("framesent", ({ payload }) => sent.push(payload)));
  await page.clock.install();
  await open();
  await expect(page.getByRole("list", { name: "Events" })).toContainText("Spawned");
  await machine.oats("instance", "idle", "dev-a");
  await expect(row(page, "dev-a")).toContainText("Idle");
  await page.clock.runFor(1000);
  const before = sent.length;
  await page.clock.runFor(600_000);
  await machine.oats("instance", "working", "dev-a");
  await expect(row(page, "dev-a")).toContainText("Working");
  expect(sent.slice(before)).toEqual([]);
});

test("a page whose server has gone says so, and is not let into the next", async ({ page, machine }) => {
  const { url, server } = await machine.serve();
  const { port, origin } = new URL(url);
  expect((await page.goto(origin))?.status()).toBe(401);
  await page.goto(url);
  await expect(page.getByText("Launch your first agent")).toBeVisible();
  await expect(machine.oats("ui", "--no-open", "--port", port)).rejects.toThrow("E_UI_PORT");
  const exit = once(server, "exit");
  await stop(server);
  expect((await exit)[0]).toBe(0);
  await expect(page.getByRole("alert")).toContainText("does not answer");
  await machine.serve("--port", port);
  await expect(page.getByRole("alert")).toContainText("from an earlier run");
});

test("good news does not push a failure off the screen", async ({ page, open }) => {
  await page.addInitScript(() => Object.assign(window, { Notification: { permission: "denied", requestPermission: () => undefined } }));
  await open();
  const toggle = page.getByRole("button", { name: /^Switch notices/ });
  await toggle.click();
  await expect(page.locator(".toast")).toContainText("does not allow notices");
  await page.evaluate(() => Object.assign(Notification, { permission: "granted" }));
  for (const next of ["off", "on", "off", "on"]) {
    await toggle.click();
    await expect(toggle).toHaveAccessibleName(`Switch notices ${next}`);
  }
  await expect(page.locator(".toast").first()).toContainText("does not allow notices");
});
