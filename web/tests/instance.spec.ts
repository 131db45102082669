import { symlinkSync } from "node:fs";
import type { Page } from "@playwright/test";
import type { UIFrame } from "../src/bus/contract";
import { button, control, dialog, expect, pane, row, screen, section, submit, test, useProvider, visit } from "./fixtures";

const markup = `<img src=x onerror="document.title='run'"><b>bold</b>`;

test("a diff is shown, landed, and the rest is saved by a retire and restored", async ({ page, machine, open }) => {
  const { home } = await machine.spawn("a");
  machine.write(`${home}/work/cart.ts`, "export const total = 0;\n");
  await machine.run("git", "-C", `${home}/work`, "commit", "-qam", "Simplify");
  machine.write(`${home}/work/draft.txt`, "half a thought\n");
  await open();
  await control(page, "dev-a");
  await button(page, "Send").click();
  await dialog(page).getByLabel("Message", { exact: true }).fill("--help");
  await submit(page, "Send");
  await expect(screen(page)).toContainText("--help>");

  await section(page, "Changes");
  await expect(page.locator(".file", { hasText: "cart.ts" }).locator(".added")).toContainText("export const total = 0;");
  await expect(page.locator(".file", { hasText: "draft.txt" })).toContainText("half a thought");
  await button(page, "Land").click();
  await submit(page, "Land");
  expect(machine.read("cart.ts")).toBe("export const total = 0;\n");

  await button(page, "Retire").click();
  await expect(dialog(page)).toContainText("Is saved first");
  await submit(page, "Retire");
  await expect(row(page, "dev-a")).toHaveCount(0);
  await visit(page, "Activity");
  await section(page, "Saved work");
  await button(page, "Restore").click();
  await submit(page, "Restore");
  const { agents } = await machine.json<{ agents: Array<{ instances: Array<{ home: string }> }> }>("status");
  expect(machine.read(`${agents[0]?.instances[0]?.home}/work/draft.txt`)).toBe("half a thought\n");
});

test("an agent's events are not those of its namesake in another workspace", async ({ page, machine, open }) => {
  const blog = await machine.addWorkspace("blog");
  await machine.spawn("a");
  await machine.spawn("a", "--dir", blog);
  await machine.oats("instance", "waiting", "dev-a", "--dir", blog, "--reason", "Which post?");
  await machine.oats("instance", "waiting", "dev-a", "--reason", "Which cart?");
  await open();
  await page.getByRole("treeitem", { name: "Which cart?" }).click();
  await section(page, "Events");
  await expect(page.getByRole("tabpanel")).toContainText("Which cart?");
  await expect(page.getByRole("tabpanel")).not.toContainText("Which post?");
});

/** Makes a call as the page would, with what the page would never ask. */
function call(page: Page, service: string, name: string, data: object): Promise<UIFrame> {
  return page.evaluate(
    (request) =>
      new Promise<UIFrame>((resolve) => {
        const socket = new WebSocket(`ws://${location.host}/api/bus?key=${localStorage.getItem("key")}`);
        socket.addEventListener("open", () => socket.send(JSON.stringify(request)));
        socket.addEventListener("message", (message: MessageEvent<string>) => {
          const frame = JSON.parse(message.data) as UIFrame;
          if (frame.id === "1") resolve(frame);
        });
      }),
    { id: "1", kind: "query", host: "", service, name, data },
  );
}

test("files are read-only, and none outside the instance can be read", async ({ page, machine, open }) => {
  const [own, borrowed] = [await machine.spawn("a"), await machine.spawn("b", "--work", "checkout")];
  machine.write("../secret.txt", "not for the page");
  symlinkSync(`${machine.dir}/secret.txt`, `${own.home}/work/absolute`);
  symlinkSync("../../../../../secret.txt", `${own.home}/relative`);
  symlinkSync("..", `${machine.repo}/up`);
  await open();
  await row(page, "dev-a").click();
  await section(page, "Files");
  await button(page, "work").click();
  await expect(page.getByRole("button", { name: /absolute/ })).toBeDisabled();
  await page.getByRole("button", { name: /cart.ts/ }).click();
  await expect(page.getByRole("tabpanel")).toContainText("export function total");

  const refused = [
    [own, "work/absolute"],
    [own, "relative"],
    [own, "../../../../../secret.txt"],
    [own, `${machine.dir}/secret.txt`],
    [borrowed, "work/up/secret.txt"],
    [borrowed, "work/../secret.txt"],
  ] as const;
  for (const [{ home }, path] of refused)
    expect((await call(page, "lifecycle", "browse", { home, path })).error?.code, path).toBe("E_UNREADABLE");
  expect((await call(page, "lifecycle", "browse", { home: machine.dir, path: "secret.txt" })).error?.code).toBe("E_UNKNOWN_INSTANCE");
  expect((await call(page, "lifecycle", "browse", { home: borrowed.home, path: "work/cart.ts" })).result).toMatchObject({
    text: machine.read("cart.ts"),
  });
  expect((await call(page, "sessions.*", "env", {})).error?.code).toBe("E_BAD_ARGS");
});

test("markup and escape sequences are text wherever they come from", async ({ page, machine, open }) => {
  await useProvider(machine);
  const { home } = await machine.spawn("a", "--task", `${markup} \x1b[31mred`);
  const text = `# Notes\n\n${markup}\n\n[run](javascript:alert(1)) ![pixel](http://127.0.0.1:1/x.png) [docs](https://example.com) **strong**`;
  machine.write(
    `${home}/view.json`,
    JSON.stringify({
      documents: [
        { label: markup, kind: "markdown", text },
        { label: "Plain", text: "**as it is**\r\nfrom Windows" },
      ],
    }),
  );
  await machine.oats("instance", "waiting", "dev-a", "--reason", markup);
  await open();
  await expect(page.getByRole("tree", { name: "Needs you" })).toContainText(markup);
  await expect(row(page, "dev-a")).toContainText("<img src=x");
  await row(page, "dev-a").click();
  await section(page, "Task");
  await expect(page.getByRole("tabpanel")).toContainText(`${markup} \\u001b[31mred`);
  await section(page, "Providers");
  const panel = page.getByRole("tabpanel");
  await expect(panel.locator(".markdown strong")).toHaveText("strong");
  await expect(panel.locator(".markdown")).toContainText(markup);
  await expect(panel).toContainText("**as it is** from Windows");
  await expect(panel.getByRole("link")).toHaveText(["docs"]);
  await expect(page.locator("main :is(img, b)")).toHaveCount(0);
  await expect(page).toHaveTitle("(1) OATS");
});

test("an action gets a form, and a failed one is replayed from its receipt", async ({ page, machine, open }) => {
  await useProvider(machine);
  const { home } = await machine.spawn("a");
  await open();
  await row(page, "dev-a").click();
  await section(page, "Providers");
  await button(page, "Note…").click();
  await dialog(page).getByLabel("Text").fill("it's $(cheap)");
  await submit(page, "Run");
  expect(machine.read(`${home}/notes`)).toBe("it's $(cheap)\n");
  for (const action of ["Harvest…", "Mumble…"]) {
    await button(page, action).click();
    await button(dialog(page), "Run").click();
    await expect(dialog(page).getByRole("alert")).toBeVisible();
    await button(dialog(page), "Cancel").click();
  }

  await machine.oats("use", "acme.notes", "--settings", "keep=latest");
  await section(page, "Snapshot");
  await expect(pane(page).locator(".document", { hasText: "acme.notes" })).toContainText("latest");

  await visit(page, "Receipts");
  const failed = page.locator(".receipt", { hasText: "the notes are locked" });
  await failed.locator("summary").click();
  await expect(failed.locator(".steps")).toContainText(" ms");
  machine.write(`${home}/mended`, "");
  await button(failed, "Replay").click();
  await submit(page, "Replay");
  await expect(failed).toContainText("replayed");
  expect(machine.read(`${home}/notes`)).toContain("harvested\n");

  await button(page.locator(".receipt", { hasText: "unconfirmed" }), "Replay").click();
  await expect(button(dialog(page), "Replay")).toBeDisabled();
  await dialog(page).getByLabel("I have checked").check();
  await button(dialog(page), "Replay").click();
  await expect.poll(() => machine.read(`${home}/notes`).match(/mumbled/g)?.length).toBe(2);
});

test("a structured session shows its timeline, takes prompts and asks for approval", async ({ page, machine, open }) => {
  machine.standIn("pi");
  await machine.spawn("a", "--runtime", "pi", "--mode", "rpc", "--permission", "ask", "--task", "Count in cents");
  await open();
  await row(page, "dev-a").click();
  const timeline = page.getByRole("log");
  await expect(timeline).toContainText("The tests pass.");
  await page.getByLabel("Prompt", { exact: true }).fill(`deploy ${markup}`);
  await page.keyboard.press("Enter");
  await expect(timeline).toContainText(`deploy ${markup}`);
  await expect(page.getByLabel("Prompt", { exact: true })).toHaveValue("");
  await expect(page.getByRole("group", { name: "A question for you" })).toContainText("make deploy");
  await expect(page).toHaveTitle("(1) OATS");
  await button(page, "Approve").click();
  await expect(timeline).toContainText("You chose Approve.");
  await expect(page).toHaveTitle("OATS");

  // The stand-in keeps no transcript.
  await button(page, "Stop").click();
  await submit(page, "Stop");
  await expect(row(page, "dev-a")).toContainText("Stopped");
  await button(page, "Resume").click();
  await expect(dialog(page)).toContainText("is missing");
  await submit(page, "Start afresh");
  await expect(row(page, "dev-a")).toContainText("Idle");
  await expect(timeline).not.toContainText("You chose Approve.");
});
