// Times the everyday commands, from the click until the frame that shows their result.
import type { Locator } from "@playwright/test";
import { button, dialog, expect, row, test } from "./fixtures";
import { installProbe, median, type Probe } from "./probe";

declare const probe: Probe & { clicked: number };

const rounds = 7;

for (const instances of [10, 1000])
  test(`commands with ${instances} instances`, async ({ page, machine, open }) => {
    for (let i = 0; i < instances; i++) await machine.spawn(`n${i}`, "--no-launch", "--work", "checkout");
    await page.addInitScript(installProbe);
    await open();
    await expect(page.locator(".row")).toHaveCount(instances);

    const times: Record<string, number[]> = {};
    /** The result is there once an element has the text or, with gone, once none has. */
    const time = async (what: string, target: Locator, selector: string, text: string, gone = false) => {
      await page.evaluate(
        (want) => {
          addEventListener("click", (event) => (probe.clicked = performance.timeOrigin + event.timeStamp), { capture: true, once: true });
          const there = () => [...document.querySelectorAll(want.selector)].some((element) => element.textContent.includes(want.text));
          probe.next = probe.painted(() => there() !== want.gone);
        },
        { selector, text, gone },
      );
      await target.click();
      (times[what] ??= []).push(await page.evaluate(async () => (await probe.next) - probe.clicked));
    };

    for (let round = 0; round < rounds; round++) {
      const name = `dev-r${round}`;
      await button(page, "Launch").click();
      await dialog(page).getByLabel("Purpose").fill(`r${round}`);
      await time("spawn, until its terminal shows output", button(dialog(page), "Launch"), ".xterm-rows", `ready ${name}`);
      await button(page, "Send").click();
      await dialog(page).getByLabel("Message", { exact: true }).fill("Hello");
      await time("send, until the agent's answer shows", button(dialog(page), "Send"), ".xterm-rows", "Hello>");
      machine.write(`agents/dev/instances/${name}/work/file${round}.txt`, "text\n");
      await machine.run("git", "-C", `agents/dev/instances/${name}/work`, "add", ".");
      await machine.run("git", "-C", `agents/dev/instances/${name}/work`, "commit", "-m", "Add a file");
      await time("diff", page.getByRole("tab", { name: "Changes" }), ".file", `file${round}.txt`);
      await button(page, "Land").click();
      await time("land", button(dialog(page), "Land"), "dialog", "Land", true);
      await button(page, "Retire").click();
      await time("retire, until its row is gone", button(dialog(page), "Retire"), ".row", name, true);
      await expect(row(page, name)).toHaveCount(0);
    }
    for (const [what, series] of Object.entries(times)) console.log(`${what.padEnd(40)} median ${median(series).toFixed(0)} ms`);
  });
