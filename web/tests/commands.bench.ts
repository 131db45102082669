// Times every action and view, from the click or the key until the frame that shows its result. docs/web.md has the method.
import type { Locator, Page } from "@playwright/test";
import { button, dialog, expect, stopDaemon, test, useProvider } from "./fixtures";
import type { Machine } from "./machine";
import { installProbe, median, type Probe } from "./probe";

declare const probe: Probe & { began: number };

const rounds = Number(process.env.ROUNDS || 5);
const sizes = { small: { instances: 10, files: 200 }, many: { instances: 1000, files: 200 }, huge: { instances: 10, files: 30_000 } };

/** A result is there once an element has the text or, after "no", once none has. */
type Result = [selector: string, text: string, no?: "no"];

interface Round {
  page: Page;
  machine: Machine;
  files: number;
  /** Differs in each round. */
  id: string;
  /** Clicks a locator, or does what a function does. */
  time: (what: string, act: Locator | (() => Promise<unknown>), ...result: Result) => Promise<void>;
  /** Clicks a button of the dialog, and waits for the result and for the dialog to close. */
  submit: (what: string, verb: string, ...result: Result) => Promise<void>;
}

const tab = (page: Page, name: string) => page.locator("[role=tab]", { hasText: name });
const link = (page: Page, name: string) => page.locator(".rail a", { hasText: name });
const action = (page: Page, verb: string) => button(page.locator(".instance-heading"), verb);
const field = (page: Page, label: string) => dialog(page).getByLabel(label, { exact: true });

/** A sixth of the files lie in one folder, and the rest a hundred to a folder. */
const pathOf = (i: number) => (i % 6 === 0 ? `flat/f${i}.ts` : `src/d${Math.trunc(i / 120)}/f${i}.ts`);
const source = (lines: number, word: string) =>
  Array.from({ length: lines }, (_, n) => `export const value${n} = compute(${n % 8 ? n : word}, "an argument");\n`).join("");

async function populate(machine: Machine, { instances, files }: (typeof sizes)["small"]) {
  for (let i = 0; i < files; i++) machine.write(pathOf(i), source(40, `f${i}`));
  machine.write("large.ts", source(files, "large"));
  for (const name of ["pi", "omp"]) machine.standIn(name);
  await useProvider(machine);
  await machine.run("sh", "-c", "git add -A && git -c gc.auto=0 commit -qm Fill");
  const spawn = (i: number) => machine.spawn(`n${i}`, "--no-launch", "--work", "checkout", "--task", `Task number ${i}`);
  for (let i = 0; i < instances; i += 10) await Promise.all(Array.from({ length: 10 }, (_, n) => spawn(i + n)));
  await machine.spawn("talk", "--work", "checkout", "--runtime", "pi", "--mode", "rpc", "--permission", "ask", "--task", "Hello");
  await machine.oats("wait", "dev-talk");
  await machine.oats("send", "dev-talk", "ramble");
}

async function team({ page, machine, id, time, submit }: Round) {
  const filter = page.locator(".roster input");
  await time("Team", link(page, "Team"), ".row", "dev-n0");
  await time("Filter the roster", () => filter.fill("talk"), ".row", "dev-n0", "no");
  await time("Clear the filter", () => filter.fill(""), ".row", "dev-n0");
  await time("Quick open", () => page.keyboard.press("Control+Shift+K"), "[role=option]", "Launch");
  await time("Quick open: search", () => page.keyboard.insertText("n"), "[role=option]", "dev-n7");
  await dialog(page).getByRole("combobox").fill("open a workspace");
  await page.keyboard.press("Enter");
  await field(page, "Directory").fill(machine.repo);
  await submit("Open a workspace", "Open", "dialog", "", "no");
  await time("Launch: the form", page.locator(".roster header button"), "dialog option", "Builds features");
  await field(page, "Soul").selectOption("dev");
  await field(page, "Purpose").fill(id);
  await field(page, "Task").fill("Count in cents");
  await submit("Launch, until the terminal has output", "Launch", ".xterm-rows", `ready dev-${id}`);
}

async function terminal({ page, machine, id, time, submit }: Round) {
  const control = page.locator(".control");
  await time("A key's echo", () => page.keyboard.insertText("§"), ".xterm-rows", "§");
  const drop = (element: Element) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([new Uint8Array(1 << 20)], "shot.png"));
    element.dispatchEvent(new DragEvent("drop", { bubbles: true, dataTransfer }));
  };
  await time("Drop a file of 1 MiB", () => page.locator(".xterm-rows").evaluate(drop), ".xterm-rows", "shot.png");
  await page.keyboard.press("Enter");
  await time("Observe", button(control, "Observe"), ".control", "Observing");
  await time("Take control", button(control, "Take control"), ".control", "You have control");
  await time("Split", button(page.locator(".strip"), "Split right"), ".empty", "An empty pane");
  await time("Close a pane", button(page.locator(".strip").last(), "Close the pane"), ".empty", "An empty pane", "no");
  await action(page, "Send").click();
  await field(page, "Message").fill("Hello");
  await submit("Send, until the answer", "Send", ".xterm-rows", "Hello>");
  await machine.oats("instance", "working", `dev-${id}`);
  await time("Interrupt", action(page, "Interrupt"), ".toast", `Interrupted dev-${id}`);
  await action(page, "Stop").click();
  await submit("Stop", "Stop", ".control", "Resume");
  await time("Resume", action(page, "Resume"), ".control", "You have control");
}

async function views({ page, machine, files, id, time, submit }: Round) {
  const name = (text: string) => page.locator(".listing .name").getByText(text, { exact: true });
  await time("Task", tab(page, "Task"), ".markdown", "Count in cents");
  await time("Files", tab(page, "Files"), ".listing", "TASK.md");
  await name("work").click();
  await time("Files: a sixth of them in a folder", name("flat"), ".listing", "f0.ts");
  if (files > 1200) await time("Files: the rest of that folder", page.locator(".more button"), ".more", "", "no");
  await page.locator(".trail button", { hasText: "work" }).click();
  await time("Files: a line for each file in one", name("large.ts"), ".plain", "value0");
  await time("Snapshot", tab(page, "Snapshot"), ".card", "At its spawn");
  await time("Events", tab(page, "Events"), ".events", "Spawned");
  await time("Providers, with a view", tab(page, "Providers"), ".view:not(:has(.loading))", "Inspect");
  await button(page.locator(".section"), "Note…").click();
  await field(page, "Text").fill("Cents");
  await submit("Run an action", "Run", ".toast", "knowledge:note succeeded");
  const home = `agents/dev/instances/dev-${id}`;
  await expect(machine.oats("operation", "run", "knowledge:harvest", "--home", `${machine.repo}/${home}`)).rejects.toThrow("locked");
  machine.write(`${home}/mended`, "");
  await time("Receipts", link(page, "Receipts"), ".receipt", `dev-${id}`);
  await button(page.locator(".receipt", { hasText: `dev-${id}` }), "Replay").click();
  await submit("Replay", "Replay", ".receipt:first-child", "replayed");
  await time("Receipts: all", tab(page, "All").last(), ".receipt", "succeeded");
  await link(page, "Team").click();
}

async function work({ page, machine, files, id, time, submit }: Round) {
  const tree = `agents/dev/instances/dev-${id}/work`;
  machine.write(`${tree}/${id}.txt`, "text\n");
  await machine.run("sh", "-c", 'cd "$0" && git add *.txt && git -c gc.auto=0 commit -qm "Add a file"', tree);
  await time("Changes: one file", tab(page, "Changes"), ".file", `${id}.txt`);
  await tab(page, "Task").click();
  await action(page, "Land").click();
  await submit("Land", "Land", ".toast", `dev-${id} in main`);
  for (let i = 0; i < files; i += 15) machine.write(`${tree}/${pathOf(i)}`, source(40, id));
  machine.write(`${tree}/large.ts`, source(files, id));
  await time("Changes: a fifteenth of the files", tab(page, "Changes"), ".file", "f0.ts");
  if (files > 3000) await time("Changes: the rest of those", page.locator(".scroll > .more button"), ".file", "large.ts");
  await time("Retire: the preview", action(page, "Retire"), "dialog", "Is saved first");
  await submit("Retire, saving those changes", "Retire", ".row", `dev-${id}`, "no");
  await time("Activity", link(page, "Activity"), ".column:has(.search) .events", "Retired");
  await time("Activity: filter", () => page.locator(".search input").fill("landed"), ".events", "Retired", "no");
  await time("Saved work", tab(page, "Saved work"), ".item", `dev-${id}`);
  await button(page.locator(".item", { hasText: `dev-${id}` }), "Restore").click();
  await submit("Restore", "Restore", ".toast", "Restored the work");
}

async function conversation({ page, id, time }: Round) {
  await link(page, "Team").click();
  await time("Conversation of 1,000 entries", page.locator(".row", { hasText: "dev-talk" }).last(), ".markdown", "Thought 999");
  await page.locator(".prompt-box textarea").fill(`deploy ${id}`);
  await time("Prompt, until the question", () => page.keyboard.press("Enter"), ".question", "make deploy");
  await time("Approve", button(page.locator(".question"), "Approve"), ".question", "", "no");
  await time("Conversation: what came earlier", page.locator(".more button"), ".more", "", "no");
  await time("Close a tab", () => tab(page, "dev-talk").press("Delete"), ".conversation", "", "no");
}

async function souls({ page, machine, id, time, submit }: Round) {
  await time("Souls", link(page, "Souls"), ".card", "Definition");
  await button(page, "New soul").click();
  await field(page, "Name").fill(id);
  await submit("Create a soul", "Create", ".card h2", id);
  await page.getByLabel("Instructions").fill("Be brief.");
  await time("Save a soul", button(page, "Save"), ".toast", `Saved ${id}`);

  const about = { version: "1.0.0", description: "A test.", compatibility: { oats: ">=0.22.0" } };
  const [name, settings] = [`acme.${id}`, { keep: { default: "all" } }];
  machine.write(`../${id}/c/run`, "#!/bin/sh\n");
  machine.write(`../${id}/c/oats.json`, JSON.stringify({ capability: name, ...about, command: id, commands: { run: "run" }, settings }));
  machine.write(`../${id}/oats-package.json`, JSON.stringify({ package: name, ...about, capabilities: ["c"] }));
  const row = `[aria-label="${name}"]`;
  await time("Capabilities", link(page, "Capabilities"), ".capability", "oats.tasks");
  await button(page, "Install").click();
  await field(page, "Source").fill(`${machine.dir}/${id}`);
  await submit("Install a package", "Install", row, "Untrusted");
  await button(page, `Review ${name}`).click();
  await submit("Approve a capability", "Approve", row, "Healthy");
  await button(page.locator(row), "Enable").click();
  await submit("Enable", "Enable", `${row} button`, "Disable");
  await button(page.locator(row), "Configure").click();
  await field(page, "keep").fill("latest");
  await submit("Configure", "Save", row, "keep = latest");
  await button(page.locator(row), "Disable").click();
  await submit("Disable", "Disable", `${row} button`, "Enable");
  await button(page.locator(row), "Inherit").click();
  await submit("Inherit", "Inherit", `${row} button`, "Inherit", "no");
}

async function schedules({ page, id, time, submit }: Round) {
  const job = page.locator(".job");
  await time("Schedules", link(page, "Schedules"), ".hint", "A schedule acts");
  await time("Schedule: the form", button(page, "New schedule"), "dialog option", "Builds features");
  await field(page, "Name").fill(id);
  await field(page, "Cron").fill("0 0 29 2 *");
  await field(page, "Action").selectOption("operation");
  await field(page, "Agent").selectOption("dev-talk");
  await field(page, "Operation").selectOption("knowledge:mumble");
  await submit("Add a schedule", "Save", ".job", id);
  await time("Run now", button(job, "Run now"), ".job button", "Settle");
  await button(job, "Settle").click();
  await dialog(page).getByLabel("I have checked").check();
  await submit("Settle", "Settle", ".job button", "Settle", "no");
  await time("Runs", button(job, "Runs"), "dialog li", "");
  await page.keyboard.press("Escape");
  await button(job, "Edit").click();
  await field(page, "Time zone").fill("Europe/Madrid");
  await submit("Edit a schedule", "Save", ".job", "Madrid");
  await time("Switch it off", button(job, "Switch off"), ".job .badge", "Off");
  await button(job, "Remove").click();
  await submit("Remove it", "Remove", ".job", id, "no");
}

async function harnesses({ page, id, time, submit }: Round) {
  await time("Harnesses", link(page, "Harnesses"), ".picker", "omp");
  await time("A harness's settings", page.locator(".picker button", { hasText: "omp" }), ".item", "theme.name");
  await button(page, "Change theme.name").click();
  await field(page, "Value").fill(id);
  await submit("Change a setting", "Save", ".item .value", id);
  await button(page, "Disable").click();
  await submit("Change a plugin", "Disable", "dialog", "", "no");
  await time("History", tab(page, "History"), ".empty", "No conversations");
}

const table: Record<string, Record<string, number>> = {};
test.afterAll(() => console.table(table));

for (const [size, counts] of Object.entries(sizes))
  test(`${size}: ${counts.instances} instances, ${counts.files} files`, async ({ page, machine, open }) => {
    await populate(machine, counts);
    await page.addInitScript(installProbe);
    await open();
    await link(page, "Harnesses").click();

    const times: Record<string, number[]> = {};
    const time: Round["time"] = async (what, act, ...result) => {
      await page.evaluate(([selector, text, no]) => {
        const there = () => [...document.querySelectorAll(selector)].some((element) => element.textContent.includes(text)) === !no;
        if (there()) throw new Error(`${selector} shows the result already`);
        probe.began = 0;
        for (const type of ["click", "keydown", "input", "drop"])
          addEventListener(type, (event) => (probe.began ||= performance.timeOrigin + event.timeStamp), { capture: true, once: true });
        probe.next = probe.painted(there);
      }, result);
      await (typeof act === "function" ? act() : act.click());
      const taken = await test.step(what, () => page.evaluate(async () => (await probe.next) - probe.began), { timeout: 30_000 });
      (times[what] ??= []).push(taken);
      // A notice would cover what is clicked next.
      await page.locator(".toast > button").evaluateAll((all: HTMLElement[]) => all.forEach((one) => one.click()));
    };
    const submit: Round["submit"] = async (what, verb, ...result) => {
      await time(what, button(dialog(page), verb), ...result);
      await expect(page.locator("dialog")).toHaveCount(0);
    };

    for (let round = 0; round < rounds; round++)
      for (const part of [team, terminal, views, work, conversation, souls, schedules, harnesses])
        await part({ page, machine, files: counts.files, id: `r${round}`, time, submit });
    await link(page, "Schedules").click();
    for (let round = 0; round < rounds; round++) {
      await stopDaemon(page, machine);
      await time("Start the daemon", page.locator(".banner button"), ".banner", "", "no");
    }
    for (const [what, series] of Object.entries(times)) (table[what] ??= {})[size] = Math.round(median(series));
  });
