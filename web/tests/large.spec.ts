// What is too long to draw at once can all be reached.
import { button, expect, row, section, test } from "./fixtures";

test("a large diff and a large folder show their start, the totals of all, and the rest on request", async ({ page, machine, open }) => {
  const { home } = await machine.spawn("a");
  machine.write(`${home}/work/a-long.txt`, "line\n".repeat(1200) + "the end\n");
  for (let i = 100; i < 350; i++) machine.write(`${home}/work/many/f${i}`, `${i}\n`);
  await open();
  await row(page, "dev-a").click();
  await section(page, "Changes");
  await expect(page.locator(".section .toolbar")).toContainText(/251 files changed.*\+1451 −0/);
  await expect(page.locator(".file")).toHaveCount(200);
  await button(page, "Show more (202 lines left)").click();
  await expect(page.locator(".file").first()).toContainText("the end");
  await button(page, "Show more (51 files left)").click();
  await page.getByText("many/f349").click();
  await expect(page.locator(".file").last().locator(".added code")).toHaveText("349");

  await section(page, "Files");
  await button(page, "work").click();
  await button(page, "many").click();
  await expect(page.locator(".listing li")).toHaveCount(200);
  await button(page, "Show more (50 names left)").click();
  await page.getByRole("button", { name: "f349" }).click();
  await expect(page.locator(".plain")).toHaveText("349");
});

test("a long conversation opens at its end, and shows what came earlier without losing the reader's place", async ({
  page,
  machine,
  open,
}) => {
  machine.standIn("pi");
  await machine.spawn("a", "--runtime", "pi", "--mode", "rpc", "--permission", "ask", "--task", "ramble");
  await machine.oats("wait", "dev-a");
  await open();
  await row(page, "dev-a").click();
  const thought = (n: number) => page.getByText(`Thought ${n} is`);
  await expect(thought(999)).toBeInViewport();
  await expect(thought(10)).toHaveCount(0);
  const top = await page.locator(".markdown p").first().innerText();
  await page.getByRole("log").press("Home");
  await expect(page.getByText(top)).toBeInViewport();
  await button(page, "Show what came earlier").click();
  await expect(thought(10)).toHaveCount(1);
  await expect(page.getByText(top)).toBeInViewport();
});
