// What a double click, a slow answer or a lost connection must not do.
import { button, control, dialog, expect, pane, row, section, slowBus, test, visit } from "./fixtures";
import { stop } from "./machine";

test("a double click, or a click while the answer is on its way, gives one command", async ({ page, machine, open }) => {
  await machine.oats("schedule", "add", "nightly", "--cron", "0 7 29 2 *", "--spawn", "dev", "--task", "Triage");
  const bus = await slowBus(page);
  await open();
  await visit(page, "Schedules");
  await button(page, "Run now").dblclick();
  await button(page, "Run now").press("Enter");
  await bus.release();
  await expect(page.getByText("nightly: launched")).toBeVisible();
  // The answer can come between the two clicks.
  await button(page, "Run now").dispatchEvent("click", { detail: 2 });
  await button(page, "Runs").click();
  await expect(dialog(page).getByRole("listitem").first()).toBeVisible();
  expect(bus.commands()).toHaveLength(1);
});

test("a form that was hidden on its way is not sent again, and its answer takes neither a new draft nor the keyboard", async ({
  page,
  machine,
  open,
}) => {
  await machine.spawn("a");
  const bus = await slowBus(page);
  await open();
  await control(page, "dev-a");
  for (const [verb, label, done] of [
    ["Send", "Message", "The message to dev-a"],
    ["Launch", "Task", "Launched dev-"],
  ] as const) {
    const field = dialog(page).getByLabel(label, { exact: true });
    await button(page, verb).click();
    await field.fill("first");
    await button(dialog(page), verb).click();
    await button(dialog(page), "Hide").click();
    await button(page, verb).click();
    await expect(field).toHaveValue("");
    await field.fill("second");
    await bus.release();
    await expect(page.getByText(done)).toBeVisible();
    await expect(field).toHaveValue("second");
    await button(dialog(page), "Cancel").click();
  }
  await expect(page.getByRole("tablist", { name: "Open agents" }).getByRole("tab")).toHaveText(["dev-a"]);
});

test("a launch that fails keeps its task, even if its form was hidden", async ({ page, open }) => {
  const bus = await slowBus(page);
  await open();
  await button(page, "Launch").click();
  await dialog(page).getByLabel("Task").fill("a long thought");
  await dialog(page).getByText("More options").click();
  await dialog(page).getByLabel("Runtime").fill("scirpt");
  await button(dialog(page), "Launch").click();
  await button(dialog(page), "Hide").click();
  await bus.release();
  await expect(page.getByRole("alert")).toContainText("scirpt");
  await button(page, "Launch").click();
  await expect(dialog(page).getByLabel("Task")).toHaveValue("a long thought");
});

test("what is typed into a soul while it is being saved stays, and is no conflict", async ({ page, machine, open }) => {
  const held: Array<() => void> = [];
  await page.routeWebSocket(/api\/bus/, (socket) => {
    const server = socket.connectToServer();
    socket.onMessage((message) => (String(message).includes('"command"') ? held.push(() => server.send(message)) : server.send(message)));
  });
  await open();
  await visit(page, "Souls");
  await page.getByLabel("Description").fill("Builds more");
  await page.getByLabel("Instructions").fill("One.");
  await page.getByLabel("Model").fill("big");
  await button(page, "Save").click();
  await page.getByLabel("Description").fill("Builds features");
  await page.getByLabel("Instructions").fill("One. Two.");
  await expect.poll(() => held.length).toBe(1);
  held[0]?.();
  await expect(page.getByText("Not saved: description, instructions")).toBeVisible();
  await expect(page.getByLabel("Description")).toHaveValue("Builds features");
  await expect(page.getByText("Changed elsewhere")).toHaveCount(0);
  expect(machine.read("agents/dev/soul/AGENTS.md")).toBe("One.");
});

test("keys never go on to the terminal that the user has left", async ({ page, machine, open }) => {
  await machine.spawn("a");
  await machine.spawn("b");
  await open();
  await control(page, "dev-a");
  await section(page, "Task");
  await button(page, "Split right").click();
  await control(page, "dev-b", 2);
  await page.keyboard.press("Control+Shift+E");
  await expect(pane(page, 1).locator(":focus")).toHaveCount(1);
});

test("no state is shown as live once the page is cut off", async ({ page, machine }) => {
  await machine.spawn("a");
  await machine.oats("instance", "working", "dev-a");
  const { url, server } = await machine.serve();
  await page.goto(url);
  await control(page, "dev-a");
  await stop(server);
  await expect(page.locator(".banner")).toBeVisible();
  await expect(row(page, "dev-a")).toContainText("Out of reach");
  await expect(pane(page).locator(".instance-heading")).toContainText("Out of reach");
});

test("an open conversation is told of news, and never asks ahead", async ({ page, machine, open }) => {
  machine.standIn("pi");
  const { home } = await machine.spawn("a", "--runtime", "pi", "--mode", "rpc", "--permission", "ask", "--task", "Count in cents");
  const bus = await slowBus(page);
  await open();
  await row(page, "dev-a").click();
  await expect(page.getByRole("log")).toContainText("The tests pass.");
  await machine.oats("send", "dev-a", "ponder");
  await expect(row(page, "dev-a")).toContainText("Working");
  await expect(page.getByRole("log")).toContainText("ponder");
  // No event comes with an entry in the middle of a turn.
  machine.write(`${home}/go-on`, "");
  await expect(page.getByRole("log")).toContainText("Still thinking.");
  expect(bus.calls.filter(({ data }) => (data as { wait?: boolean }).wait)).toEqual([]);
});
