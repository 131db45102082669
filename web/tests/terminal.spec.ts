import { button, control, dialog, enter, expect, pane, row, screen, stopDaemon, submit, test } from "./fixtures";

test("an agent is launched, and bytes go both ways", async ({ page, machine, open }) => {
  await open();
  await expect(page).toHaveURL(/^http:\/\/127\.0\.0\.1:\d+\/$/);
  await button(page, "Launch an agent").click();
  await dialog(page).getByLabel("Task").fill("Fix the login");
  await dialog(page).getByLabel("Purpose").fill("login");
  await submit(page, "Launch");
  await expect(screen(page)).toContainText("ready dev-login");
  await expect(row(page, "dev-login")).toContainText("Fix the login");

  await enter(page, "héllo 日本");
  await expect(screen(page)).toContainText("got <héllo 日本>");
  expect(machine.read("agents/dev/instances/dev-login/typed")).toBe("héllo 日本\n");
  await enter(page, "colour");
  await expect(screen(page).getByText("truly green")).toHaveCSS("color", "rgb(1, 200, 3)");

  await enter(page, "quit");
  await expect(row(page, "dev-login")).toContainText("Exited 3");
  await page.reload();
  await expect(screen(page)).toContainText("truly green");
  await button(pane(page), "Resume").first().click();
  await expect(page.getByText("You have control")).toBeVisible();
  await enter(page, "again");
  await expect(screen(page)).toContainText("got <again>");
});

test("editing keys reach the terminal, and the app's shortcuts do not", async ({ page, machine, open }) => {
  const { home } = await machine.spawn("keys");
  await open();
  await control(page, "dev-keys");
  await enter(page, "raw");
  await expect(screen(page)).toContainText("reading raw");
  await page.keyboard.press("Control+Shift+K");
  await expect(dialog(page)).toBeVisible();
  await page.keyboard.press("Escape");
  await expect(dialog(page)).toBeHidden();
  for (const key of ["Control+k", "Control+l", "Control+e", "Control+y", "Control+p", "Tab", "Alt+b"]) await page.keyboard.press(key);
  await expect.poll(() => machine.read(`${home}/raw`)).toBe("\x0b\x0c\x05\x19\x10\t\x1bb");
  await page.keyboard.press("Control+Shift+L");
  await expect(row(page, "dev-keys")).toBeFocused();
});

test("control passes between the browser and the command line, and the size follows it", async ({ page, machine, open }) => {
  const { home } = await machine.spawn("a");
  const size = async () => (await machine.session("dev-a")).terminal?.size;
  const attach = (flag: string) => machine.start("script", "-qec", `stty rows 9 cols 41; exec oats attach dev-a ${flag}`, "/dev/null");
  await open();
  await control(page, "dev-a");
  const wide = await size();
  await expect(machine.oats("session", "input", "dev-a", "--text", "x")).rejects.toThrow("(browser)");

  const observer = attach("--observe");
  await expect.poll(async () => (await machine.session("dev-a")).terminal?.viewers).toBe(2);
  expect(await size()).toEqual(wide);
  observer.kill();

  const cli = attach("--take");
  await expect(page.getByText(/Observing: .*\(process \d+\) has control/)).toBeVisible();
  await enter(page, "refused");
  await expect(page.getByText("Take control to type")).toBeVisible();
  await page.setViewportSize({ width: 1100, height: 700 });
  cli.stdin.write("size\r");
  await expect(screen(page)).toContainText("size is 9x41");

  await button(page, "Take control").click();
  await expect(page.getByText("You have control")).toBeVisible();
  await enter(page, "mine");
  await expect(screen(page)).toContainText("got <mine>");
  expect(machine.read(`${home}/typed`)).toBe("size\nmine\n");
  const narrow = await size();
  expect(narrow?.columns).toBeGreaterThan(41);
  expect(narrow?.columns).toBeLessThan(wide?.columns ?? 0);

  await button(page, "Observe").click();
  await expect(page.getByText("Observing: nobody has control")).toBeVisible();
  await machine.oats("session", "input", "dev-a", "--text", "free");
  await expect(screen(page)).toContainText("got <free>");
});

test("splits take the focus and resize, with no second attach", async ({ page, machine, open }) => {
  const [a, b] = [await machine.spawn("a"), await machine.spawn("b")];
  const columns = async () => (await machine.session("dev-a")).terminal?.size.columns ?? 0;
  let attaches = 0;
  page.on("websocket", (socket) => (attaches += Number(socket.url().includes("/api/terminal"))));
  await open();
  await control(page, "dev-a");
  await control(page, "dev-b");
  const whole = await columns();
  await button(page, "Split right").click();
  await control(page, "dev-b", 2);
  await expect(screen(pane(page, 1))).toContainText("ready dev-a");
  await expect.poll(columns).toBeLessThan(whole * 0.6);

  await enter(page, "right");
  await page.keyboard.press("Control+Shift+E");
  await expect(pane(page, 1).getByRole("textbox")).toBeFocused();
  await enter(page, "left");
  await expect.poll(() => [a, b].map(({ home }) => machine.read(`${home}/typed`))).toEqual(["left\n", "right\n"]);

  const half = await columns();
  const separator = page.getByRole("separator");
  await separator.press("ArrowRight");
  await expect(separator).toHaveAttribute("aria-valuenow", "55");
  await expect.poll(columns).toBeGreaterThan(half);
  await separator.hover();
  await page.mouse.down();
  await page.mouse.move(650, 400);
  await page.mouse.up();
  await expect.poll(columns).toBeLessThan(half);

  expect(attaches).toBe(2);
  for (const name of ["dev-a", "dev-b"]) expect((await machine.session(name)).terminal?.viewers).toBe(1);
  await button(pane(page, 2), "Close the pane").click();
  await expect.poll(async () => (await machine.session("dev-b")).terminal).toMatchObject({ viewers: 0, controller: null });
});

test("the first of 5,000 lines is reachable after a resize and a reconnect", async ({ page, machine, open }) => {
  await machine.spawn("a");
  await open();
  await control(page, "dev-a");
  await enter(page, "lines");
  await expect(screen(page)).toContainText("line 5000.");
  await page.setViewportSize({ width: 1000, height: 640 });
  await page.reload();
  await expect(screen(page)).toContainText("line 5000.");
  await screen(page).click({ force: true });
  for (let pages = 0; pages < 220; pages++) await page.keyboard.press("Shift+PageUp");
  await expect(screen(page)).toContainText("line 1.");
});

test("the page recovers from a killed daemon, and says when it is cut off", async ({ page, machine, open }) => {
  const { home } = await machine.spawn("a");
  await open();
  await control(page, "dev-a");
  const daemon = () => machine.json<{ pid: number }>("daemon", "status");
  const [before, { pid }] = [await machine.session("dev-a"), await daemon()];
  process.kill(pid, "SIGKILL");
  await expect.poll(async () => (await daemon()).pid ?? pid).not.toBe(pid);
  await machine.oats("instance", "waiting", "dev-a", "--reason", "Which database?");
  await expect(page).toHaveTitle("(1) OATS");
  // A key that is on its way while the view reconnects may be lost.
  await expect(async () => {
    await enter(page, "back");
    await expect(screen(page)).toContainText("got <back>", { timeout: 2000 });
  }).toPass();
  expect(machine.read(`${home}/typed`)).toContain("back\n");
  expect((await machine.session("dev-a")).pid).toBe(before.pid);

  await page.getByRole("tab", { name: "dev-a" }).press("Delete");
  await expect.poll(async () => (await machine.session("dev-a")).terminal?.viewers).toBe(0);
  await stopDaemon(page, machine);
  await button(page, "Start the daemon").click();
  await expect(page.getByRole("alert")).toHaveCount(0);
});
