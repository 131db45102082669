import { button, dialog, expect, packProvider, section, submit, test, useProvider, visit } from "./fixtures";

test("a soul is edited, and neither a live update nor another view replaces the draft", async ({ page, machine, open }) => {
  await machine.oats("use", "oats.review");
  await open();
  await visit(page, "Souls");
  const instructions = page.getByLabel("Instructions");
  await expect(instructions).toHaveValue("Write small, tested changes.\n");
  await instructions.fill("Mine: keep it small.\n");

  machine.write("../theirs.md", "Theirs.\n");
  await machine.oats("soul", "set", "dev", "--model", "big", "--instructions-file", "../theirs.md");
  await expect(page.getByLabel("Model")).toHaveValue("big");
  await expect(page.getByText("Changed elsewhere while you were editing: instructions")).toBeVisible();
  await expect(instructions).toHaveValue("Mine: keep it small.\n");

  await page.getByRole("button", { name: /^reviewer/ }).click();
  await expect(page.getByText("Read-only: it is part of the capability")).toBeVisible();
  await expect(instructions).toBeDisabled();
  await expect(button(page, "Save")).toHaveCount(0);

  await page.getByRole("button", { name: /^dev/ }).click();
  await expect(instructions).toHaveValue("Mine: keep it small.\n");
  await page.getByLabel("Runtime").fill("scirpt");
  await button(page, "Save").click();
  await expect(page.getByRole("alert")).toContainText('there is no runtime "scirpt"');
  await page.getByLabel("Runtime").fill("script");
  await page.getByLabel("Description").fill("C# expert: fast");
  await button(page, "Save").click();
  await expect(page.getByText("Saved dev.")).toBeVisible();
  await expect(button(page, "Save")).toBeDisabled();
  expect(machine.read("agents/dev/soul/AGENTS.md")).toBe("Mine: keep it small.\n");
  const { souls } = await machine.json<{ souls: unknown[] }>("inspect", "--soul", "dev");
  expect(souls).toContainEqual(expect.objectContaining({ description: "C# expert: fast", model: "big", instances: [] }));
});

test("a late answer about one soul is not shown for another", async ({ page, machine, open }) => {
  await machine.oats("create", "writer", "--description", "Writes");
  const held: Array<() => void> = [];
  await page.routeWebSocket(/api\/bus/, (socket) => {
    const server = socket.connectToServer();
    server.onMessage((message) =>
      String(message).includes("Write small, tested") ? held.push(() => socket.send(message)) : socket.send(message),
    );
  });
  await open();
  await visit(page, "Souls");
  await expect.poll(() => held.length).toBeGreaterThan(0);
  await page.getByRole("button", { name: /^writer/ }).click();
  await page.getByLabel("Description").fill("Writes well");
  for (const release of held) release();
  await machine.oats("soul", "set", "writer", "--model", "small");
  await expect(page.getByLabel("Model")).toHaveValue("small");
  await expect(page.getByLabel("Description")).toHaveValue("Writes well");
  await expect(page.getByLabel("Instructions")).not.toHaveValue(/Write small/);
});

test("installing never activates, and each binding shows its scope first", async ({ page, machine, open }) => {
  await open();
  await visit(page, "Capabilities");
  await expect(page.getByRole("listitem", { name: "oats.tasks" })).toContainText("Off");
  const config = machine.read("oats-config.yaml");
  await button(page, "Install").click();
  await dialog(page).getByLabel("Source").fill(packProvider(machine));
  await submit(page, "Install");
  const notes = page.getByRole("listitem", { name: "acme.notes" });
  await expect(notes.locator(".cell .badge")).toHaveText(["Untrusted", "Off"]);
  expect(machine.read("oats-config.yaml")).toBe(config);

  await page.getByLabel("As seen by").selectOption("dev");
  await button(notes, "Enable").click();
  await expect(dialog(page)).toContainText("Switches it on, for the soul dev");
  await expect(dialog(page)).toContainText(`${machine.repo}/oats-config.yaml`);
  await dialog(page).getByLabel("keep").selectOption("latest");
  await submit(page, "Enable");
  await expect(notes.locator(".cell .badge")).toHaveText(["Untrusted", "On"]);
  expect(machine.read("oats-config.yaml")).toMatch(/dev:[^]*keep: latest/);
  await button(page, "Review acme.notes").click();
  await submit(page, "Approve");
  await expect(notes.locator(".cell .badge")).toHaveText(["Healthy", "On"]);

  await button(notes, "Disable").click();
  await submit(page, "Disable");
  await expect(notes.locator(".cell .badge")).toHaveText(["Healthy", "Off"]);
  await button(notes, "Inherit").click();
  await submit(page, "Inherit");
  expect(machine.read("oats-config.yaml")).not.toContain("dev:");
});

test("Inherit begins at the level that has the binding", async ({ page, machine, open }) => {
  machine.write("../oats-config.yaml", "name: laptop\n");
  await machine.oats("use", "oats.tasks", "--dir", machine.dir);
  await open();
  await visit(page, "Capabilities");
  const tasks = page.getByRole("listitem", { name: "oats.tasks" });
  await button(tasks, "Inherit").click();
  await expect(dialog(page)).toContainText(`${machine.dir}/oats-config.yaml`);
  await submit(page, "Inherit");
  await expect(tasks).toContainText("Off");
});

test("a schedule is made from a provider's declared operation, and a trigger from an event", async ({ page, machine, open }) => {
  await useProvider(machine);
  const { home } = await machine.spawn("a");
  machine.write(`${home}/mended`, "");
  await open();
  await visit(page, "Schedules");
  const form = dialog(page);
  for (const [id, operation] of [
    ["harvest", "knowledge:harvest"],
    ["remind", "knowledge:note"],
  ] as const) {
    await button(page, "New schedule").click();
    await form.getByLabel("Name").fill(id);
    await form.getByLabel("Cron").fill("61 * * * *");
    await form.getByLabel("Action").selectOption("operation");
    await form.getByLabel("Agent", { exact: true }).selectOption("dev-a");
    await form.getByLabel("Operation", { exact: true }).selectOption(operation);
    if (id === "remind") await form.getByLabel("Text").fill("water the plants");
    await button(form, "Save").click();
    await expect(form.getByRole("alert")).toContainText("cron");
    await form.getByLabel("Cron").fill("0 0 29 2 *");
    await submit(page, "Save");
    await button(page.getByRole("listitem", { name: id }), "Run now").click();
    await expect(page.getByRole("listitem", { name: id })).toContainText("ended");
  }
  expect(machine.read(`${home}/notes`)).toBe("harvested\nwater the plants\n");

  const harvest = page.getByRole("listitem", { name: "harvest" });
  await button(harvest, "Edit").click();
  await form.getByLabel("Time zone").fill("Europe/Madrid");
  await submit(page, "Save");
  await button(harvest, "Switch off").click();
  await expect(button(harvest, "Switch on")).toBeVisible();
  expect(JSON.parse(machine.read("oats-schedules.json"))).toMatchObject({
    jobs: { harvest: { tz: "Europe/Madrid", enabled: false, operation: "knowledge:harvest", home } },
  });
  await button(harvest, "Remove").click();
  await submit(page, "Remove");
  await expect(harvest).toHaveCount(0);

  await button(page, "New trigger").click();
  await form.getByLabel("Name").fill("on-idle");
  await form.getByLabel("On the event").fill("session.state");
  await form.getByLabel("Only where").fill("state=idle");
  await form.getByLabel("Action").selectOption("wake");
  await form.getByLabel("Message", { exact: true }).fill("Go on");
  await submit(page, "Save");
  await machine.oats("instance", "idle", "dev-a");
  await expect(page.getByRole("listitem", { name: "on-idle" })).toContainText("delivered");
});

test("a harness's settings are changed without showing a secret, and its history is listed", async ({ page, machine, open }) => {
  machine.standIn("omp");
  const lines = [
    { type: "session", id: "c1", cwd: machine.repo },
    { type: "message", id: "1", message: { role: "user", content: "Why is the cart slow?" } },
  ];
  machine.write(
    `../.pi/agent/sessions/--${machine.repo.slice(1).replaceAll("/", "-")}--/2027_c1.jsonl`,
    lines.map((line) => `${JSON.stringify(line)}\n`).join(""),
  );
  await open();
  await visit(page, "Harnesses");
  await expect(page.getByRole("listitem").filter({ hasText: "search.apiKey" })).toContainText("secret, set");
  await expect(page.locator("main")).not.toContainText("dummy-key");
  await button(page, "Change theme.name").click();
  await dialog(page).getByLabel("Value").fill("paper");
  await submit(page, "Save");
  await expect(page.getByRole("listitem").filter({ hasText: "theme.name" })).toContainText("paper");
  await section(page, "History");
  await expect(page.getByText("Why is the cart slow?")).toBeVisible();
});
