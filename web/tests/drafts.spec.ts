// What a person has typed is neither lost nor sent twice.
import type { Page } from "@playwright/test";
import { button, control, dialog, expect, row, section, slowBus, submit, test, useProvider, visit } from "./fixtures";
import type { Machine } from "./machine";

const field = (page: Page, label: string) => page.getByLabel(label, { exact: true });

async function converse(page: Page, machine: Machine, open: () => Promise<void>) {
  machine.standIn("pi");
  await machine.spawn("a", "--runtime", "pi", "--mode", "rpc", "--permission", "ask", "--task", "Count in cents");
  await open();
  await row(page, "dev-a").click();
  await expect(page.getByRole("log")).toContainText("The tests pass.");
}

test("a task and a message outlast a reload, until they are sent", async ({ page, machine, open }) => {
  await machine.spawn("a");
  await open();
  await control(page, "dev-a");
  for (const [verb, label] of [
    ["Send", "Message"],
    ["Launch", "Task"],
  ] as const) {
    const text = dialog(page).getByLabel(label, { exact: true });
    await button(page, verb).click();
    await text.fill("a long\nthought");
    await page.reload();
    await button(page, verb).click();
    await expect(text).toHaveValue("a long\nthought");
    await submit(page, verb);
    await page.reload();
    await button(page, verb).click();
    await expect(text).toHaveValue("");
    await button(dialog(page), "Cancel").click();
  }
});

test("a prompt and the answer to a question outlast a reload", async ({ page, machine, open }) => {
  await converse(page, machine, open);
  await machine.oats("send", "dev-a", "enquire");
  await field(page, "Your answer").fill("Euros");
  await field(page, "Prompt").fill("And then");
  await page.reload();
  await expect(field(page, "Prompt")).toHaveValue("And then");
  await button(page, "Answer").click();
  await expect(page.getByRole("log")).toContainText("You chose Euros.");
});

test("an edit of a soul outlasts a reload, and still knows what it began from", async ({ page, machine, open }) => {
  await machine.oats("create", "writer", "--description", "Writes");
  await open();
  await visit(page, "Souls");
  await page.getByRole("button", { name: /^writer/ }).click();
  await expect(field(page, "Description")).toHaveValue("Writes");
  await field(page, "Description").fill("Writes well");
  await machine.oats("soul", "set", "writer", "--description", "Theirs");
  await page.reload();
  await expect(field(page, "Description")).toHaveValue("Writes well");
  await expect(page.getByText("Changed elsewhere while you were editing: description")).toBeVisible();
  await button(page, "Discard").click();
  await page.reload();
  await expect(field(page, "Description")).toHaveValue("Theirs");
});

test("the form of a soul, a schedule or an action outlasts a reload, and Cancel discards it", async ({ page, machine, open }) => {
  await useProvider(machine);
  await machine.spawn("a");
  await open();
  await row(page, "dev-a").click();
  for (const [go, opener, label] of [
    [() => section(page, "Providers"), "Note…", "Text"],
    [() => visit(page, "Souls"), "New soul", "Instructions"],
    [() => visit(page, "Schedules"), "New schedule", "Task"],
  ] as const) {
    const text = dialog(page).getByLabel(label, { exact: true });
    await go();
    await button(page, opener).click();
    await text.fill("a long thought");
    await page.reload();
    await go();
    await button(page, opener).click();
    await expect(text).toHaveValue("a long thought");
    await button(dialog(page), "Cancel").click();
    await button(page, opener).click();
    await expect(text).toHaveValue("");
    await button(dialog(page), "Cancel").click();
  }
});

test("a prompt that is on its way is not in the box again after a change of view", async ({ page, machine, open }) => {
  const bus = await slowBus(page);
  await converse(page, machine, open);
  await field(page, "Prompt").fill("Once");
  await page.keyboard.press("Enter");
  await section(page, "Task");
  await section(page, "Conversation");
  await expect(field(page, "Prompt")).toHaveValue("");
  expect(bus.commands()).toMatchObject([{ data: { text: "Once" } }]);
});

test("a task that fails is put back before the one that was begun meanwhile", async ({ page, open }) => {
  const bus = await slowBus(page);
  await open();
  await button(page, "Launch").click();
  await field(page, "Task").fill("first");
  await dialog(page).getByText("More options").click();
  await field(page, "Runtime").fill("scirpt");
  await button(dialog(page), "Launch").click();
  await button(dialog(page), "Hide").click();
  await button(page, "Launch").click();
  await field(page, "Task").fill("second");
  await bus.release();
  await expect(field(page, "Task")).toHaveValue("first\n\nsecond");
});

test("a draft that the browser has no room for is still sent whole", async ({ page, machine, open }) => {
  await open();
  await page.evaluate(() => {
    for (let size = 1 << 23; size >= 1; size >>= 1) {
      try {
        sessionStorage.setItem(`${size}`, "x".repeat(size));
      } catch {
        // A smaller one may fit.
      }
    }
  });
  await button(page, "Launch").click();
  await field(page, "Purpose").fill("a");
  await field(page, "Task").fill("a long thought");
  await submit(page, "Launch");
  expect(machine.read("agents/dev/instances/dev-a/TASK.md")).toContain("a long thought");
});

test("an agent does not open on the conversation of a retired namesake", async ({ page, machine, open }) => {
  await converse(page, machine, open);
  await section(page, "Conversation");
  await machine.oats("retire", "dev-a", "--delete-branch");
  await expect(row(page, "dev-a")).toHaveCount(0);
  await machine.spawn("a");
  await control(page, "dev-a");
});
