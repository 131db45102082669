// Times the page with 500 instances. docs/web.md has the method and the figures.
import type { CloudEvent, UIFrame } from "../src/bus/contract";
import { expect, test } from "./fixtures";
import { installProbe, median, type Probe } from "./probe";

const instances = 500;
const rounds = 15;
const targets = { "first paint": 300, "roster on screen": 300, "event on screen": 100 };

declare const probe: Probe;

test(`${instances} instances`, async ({ browser, machine }) => {
  for (let i = 1; i < instances; i++)
    await machine.spawn(
      `n${i}`,
      "--no-launch",
      "--work",
      "checkout",
      "--task",
      `Task number ${i}`,
      ...(i % 5 > 1 ? ["--parent", `dev-n${i - 1}`] : []),
    );
  await machine.spawn("live");
  const { url } = await machine.serve();
  const times: Record<keyof typeof targets, number[]> = { "first paint": [], "roster on screen": [], "event on screen": [] };

  for (let round = 0; round < rounds; round++) {
    // Each round has an empty cache, and begins with the exchange of the token.
    const page = await browser.newPage({ viewport: { width: 1360, height: 820 } });
    let event: CloudEvent | undefined;
    page.on("websocket", (socket) =>
      socket.on(
        "framereceived",
        ({ payload }) => payload.length < 5000 && (event = (JSON.parse(String(payload)) as UIFrame).event ?? event),
      ),
    );
    await page.addInitScript(installProbe);
    await page.goto(url);
    times["roster on screen"].push(await page.evaluate(async () => (await probe.roster) - performance.timeOrigin));
    await page.waitForFunction(() => performance.getEntriesByName("first-contentful-paint").length > 0);
    times["first paint"].push(
      await page.evaluate(() => performance.getEntriesByName("first-contentful-paint")[0]?.startTime ?? Number.NaN),
    );
    await expect(page.locator(".row")).toHaveCount(instances);
    await expect(page.locator(".events")).toBeVisible();

    // From the time in the event, which it got before it was stored.
    await page.evaluate(() => void (probe.next = probe.painted(() => document.querySelector(".needs") !== null)));
    await machine.oats("instance", "waiting", "dev-live");
    const shown = await page.evaluate(() => probe.next);
    await expect.poll(() => event?.type).toBe("oats.session.state");
    times["event on screen"].push(shown - Date.parse(event?.time ?? ""));
    await machine.oats("instance", "idle", "dev-live");
    await expect(page.locator(".needs")).toHaveCount(0);
    await page.close();
  }

  for (const [what, target] of Object.entries(targets)) {
    const series = times[what as keyof typeof targets];
    console.log(
      `${what.padEnd(16)} median ${median(series).toFixed(0)} ms, slowest ${Math.max(...series).toFixed(0)} ms, target ${target} ms`,
    );
    expect.soft(median(series), what).toBeLessThan(target);
  }
});
