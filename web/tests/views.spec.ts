// Scans every view for accessibility, in both themes and at a phone's width. With SCREENSHOTS set, it keeps a picture of each.
import type { Page } from "@playwright/test";
import axe from "axe-core";
import { button, dialog, enter, expect, pane, row, screen, section, stopDaemon, test, useProvider, visit } from "./fixtures";
import type { Machine } from "./machine";

const transcript = `\x1b[38;2;233;185;73m●\x1b[0m I will store prices as whole cents.

\x1b[32m●\x1b[0m \x1b[1mEdit\x1b[0m cart.ts
  \x1b[31m- sum + item.price\x1b[0m
  \x1b[32m+ sum + item.cents * item.quantity\x1b[0m

\x1b[32m●\x1b[0m \x1b[1mRun\x1b[0m npm test
  \x1b[32m✓\x1b[0m totals an empty cart
  \x1b[32m✓\x1b[0m never loses a cent
  \x1b[32m✓\x1b[0m applies a discount once

\x1b[38;2;233;185;73m●\x1b[0m All 3 pass. Committing.

`;

async function populate(machine: Machine) {
  for (const name of ["pi", "omp"]) machine.standIn(name);
  await useProvider(machine);
  await machine.oats("use", "oats.mail");
  await machine.oats("create", "lead", "--description", "Plans and delegates", "--runtime", "script", "--work", "worktree");
  await machine.oats("spawn", "lead", "--purpose", "checkout", "--task", "Ship the new checkout");
  const { home } = await machine.spawn(
    "cart",
    "--parent",
    "lead-checkout",
    "--task",
    "Keep prices in whole cents\n\n- No floats\n- Add tests for `total`",
  );
  await machine.spawn("docs", "--task", "Update the API guide", "--no-launch");
  await machine.spawn("post", "--task", "Draft the release notes", "--dir", await machine.addWorkspace("blog"));
  await machine.spawn(
    "release",
    "--parent",
    "lead-checkout",
    "--runtime",
    "pi",
    "--mode",
    "rpc",
    "--permission",
    "ask",
    "--task",
    "Check the release",
  );
  machine.write(`${home}/screen`, transcript);
  machine.write(
    `${home}/work/cart.ts`,
    "export function total(items: Item[]) {\n  return items.reduce((sum, item) => sum + item.cents * item.quantity, 0);\n}\n",
  );
  await machine.run("git", "-C", `${home}/work`, "commit", "-qam", "Count in whole cents");
  machine.write(`${home}/work/cart.test.ts`, 'test("never loses a cent", () => {\n  expect(total([tea, tea, tea])).toBe(30);\n});\n');
  const text = "## Prices\n\nA float made a total **one cent** short.\n\n- Store `cents`\n- Round once";
  machine.write(`${home}/view.json`, JSON.stringify({ summary: "1 note", documents: [{ label: "Notes", kind: "markdown", text }] }));
  await expect(machine.oats("operation", "run", "knowledge:harvest", "--home", home)).rejects.toThrow("locked");
  await machine.oats("use", "acme.notes", "--settings", "keep=latest");
  await machine.oats("schedule", "add", "nightly", "--cron", "0 7 29 2 *", "--spawn", "dev", "--task", "Triage the new issues.");
  await machine.oats("trigger", "add", "review", "--on", "instance.landed", "--spawn", "dev", "--task", "Review what has landed.");
  await machine.oats("instance", "idle", "lead-checkout");
  await machine.oats("instance", "working", "dev-cart");
  await machine.oats("instance", "working", "dev-post", "--dir", "../blog");
  await machine.oats("wait", "dev-release");
  await machine.oats("send", "dev-release", "Good. Now deploy it.");
}

function inspector(page: Page, look: string) {
  return async (view: string, shows: string) => {
    await expect(page.locator("body")).toContainText(shows);
    await expect(page.locator(".loading")).toHaveCount(0);
    if (process.env.SCREENSHOTS) await page.screenshot({ path: `test-results/screenshots/${look}-${view}.png` });
    await page.evaluate(`window.axe ?? (() => {${axe.source}})()`);
    const { violations } = await page.evaluate(() => (window as unknown as { axe: typeof axe }).axe.run());
    expect
      .soft(violations.flatMap(({ id, nodes }) => nodes.map((node) => `${view}: ${id}: ${node.html} ${node.failureSummary}`)))
      .toEqual([]);
    const overflow = await page.evaluate(
      () => [...document.querySelectorAll("body, .page, .scroll, dialog .body")].filter((e) => e.scrollWidth > e.clientWidth + 1).length,
    );
    expect.soft(overflow, `${view} scrolls sideways`).toBe(0);
  };
}

const looks = {
  light: { colorScheme: "light" },
  dark: { colorScheme: "dark" },
  phone: { colorScheme: "light", viewport: { width: 390, height: 780 } },
} as const;

for (const [look, options] of Object.entries(looks)) {
  test.describe(look, () => {
    test.use(options);

    test("every view is accessible", async ({ page, machine, open }) => {
      test.slow();
      const inspect = inspector(page, look);
      const inspectDialog = async (opener: string, view: string, shows: string) => {
        await page.getByRole("button", { name: opener }).first().click();
        await expect(dialog(page)).toContainText(shows);
        await inspect(view, shows);
        await page.keyboard.press("Escape");
      };
      await open();
      await inspect("empty", "No agents yet");
      await populate(machine);
      await inspect("roster", "Needs you");
      await inspectDialog("Launch", "launch", "Builds features");
      await inspectDialog("Quick open", "quick-open", "dev-release");

      await row(page, "dev-release").click();
      await inspect("conversation", "Approve");
      await visit(page, "Team");
      await row(page, "dev-cart").click();
      await expect(screen(page)).toContainText("ready dev-cart");
      await enter(page, "show");
      await inspect("terminal", "Committing.");
      for (const [name, shows] of Object.entries({
        Task: "No floats",
        Changes: "item.quantity",
        Files: "TASK.md",
        Providers: "Round once",
        Snapshot: "difference",
        Events: "Committed",
      })) {
        await section(page, name);
        await inspect(name.toLowerCase(), shows);
      }
      await inspectDialog("Retire", "retire", "Is saved first");
      if (look !== "phone") {
        await section(page, "Terminal");
        await button(page, "Split right").click();
        await inspect("empty-pane", "An empty pane");
        await row(page, "dev-release").click();
        await expect(pane(page, 2)).toContainText("Approve");
        await inspect("split", "Committing.");
      }

      await visit(page, "Souls");
      await inspect("souls", "Definition");
      await visit(page, "Capabilities");
      await page.locator("summary", { hasText: "acme.notes" }).click();
      await inspect("capabilities", "oats.mail");
      await inspectDialog("Configure", "binding", "Edits");
      await visit(page, "Schedules");
      await inspect("schedules", "Review what has landed");
      await inspectDialog("New schedule", "schedule", "Builds features");
      await visit(page, "Activity");
      await inspect("activity", "Spawned");
      await visit(page, "Receipts");
      await page.locator("summary").first().click();
      await inspect("receipts", "the notes are locked");
      await visit(page, "Harnesses");
      await inspect("harness", "in the harness itself");
      await page.getByRole("button", { name: /^omp/ }).click();
      await inspect("harnesses", "theme.name");
      await section(page, "History");
      await inspect("history", "No conversations");
      await machine.oats("session", "stop", "dev-cart");
      await stopDaemon(page, machine);
      await inspect("disconnected", "Disconnected");
    });
  });
}
