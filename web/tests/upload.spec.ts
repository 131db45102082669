import { createHash } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import type { Locator } from "@playwright/test";
import { button, control, enter, expect, pane, screen, test } from "./fixtures";

/** Drops or pastes real File objects with random content, and returns their digests. */
function give(target: Locator, how: "drop" | "paste", sizes: Record<string, number>): Promise<string[]> {
  return target.evaluate(
    async (element, [type, wanted]) => {
      const data = new DataTransfer();
      const digests: string[] = [];
      for (const [name, size] of Object.entries(wanted)) {
        const bytes = Uint8Array.from({ length: size }, () => Math.random() * 256);
        data.items.add(new File([bytes], name));
        digests.push(
          [...new Uint8Array(await crypto.subtle.digest("SHA-256", bytes))].map((byte) => byte.toString(16).padStart(2, "0")).join(""),
        );
      }
      const init = { bubbles: true, cancelable: true, dataTransfer: data, clipboardData: data };
      element.dispatchEvent(type === "drop" ? new DragEvent(type, init) : new ClipboardEvent(type, init));
      return digests;
    },
    [how, sizes] as const,
  );
}

const digestOf = (file: string) => createHash("sha256").update(readFileSync(file)).digest("hex");

test("dropped files arrive whole, and their paths go to the pane under the pointer without Enter", async ({ page, machine, open }) => {
  const [a, b, c] = [await machine.spawn("a"), await machine.spawn("b"), await machine.spawn("c")];
  await open();
  await control(page, "dev-c");
  await control(page, "dev-a");
  await page.keyboard.type("look at ");
  await button(page, "Split right").click();
  await control(page, "dev-b", 2);

  // The upload is held until the pane shows another tab.
  let release = () => {};
  const switched = new Promise<void>((resolve) => (release = resolve));
  await page.route("**/api/upload?*", (route) => switched.then(() => route.continue()));
  const digests = await give(screen(pane(page, 1)), "drop", { "plan.bin": 1_500_000, "it's a shot.png": 3000 });
  await expect(page.getByText("Uploading 2 files")).toBeVisible();
  await page.getByRole("tab", { name: "dev-c" }).click();
  release();
  const folder = `${a.home}/.oats-attachments`;
  await expect.poll(() => machine.oats("logs", "dev-a")).toContain("shot.png");
  expect([`${folder}/plan.bin`, `${folder}/it's a shot.png`].map(digestOf)).toEqual(digests);
  expect([a, b, c].map(({ home }) => machine.read(`${home}/typed`))).toEqual(["", "", ""]);

  await page.getByRole("tab", { name: "dev-a" }).click();
  await expect(pane(page, 1).getByRole("textbox")).toBeFocused();
  await enter(page, "please");
  await expect.poll(() => machine.read(`${a.home}/typed`)).toBe(`look at ${folder}/plan.bin '${folder}/it'\\''s a shot.png' please\n`);

  const [pasted] = await give(pane(page, 2).getByRole("textbox"), "paste", { "image.png": 500 });
  await expect(screen(pane(page, 2))).toContainText("image.png");
  expect(digestOf(`${b.home}/.oats-attachments/image.png`)).toBe(pasted);
});

test("a drop that is too large, or fails, says so and leaves the draft as it was", async ({ page, machine, open }) => {
  const { home } = await machine.spawn("a");
  await open();
  await control(page, "dev-a");
  await page.keyboard.type("my draft");
  await give(screen(page), "drop", Object.fromEntries(Array.from({ length: 17 }, (_, i) => [`f${i}`, 1])));
  await expect(page.getByText("17 files are more than the 16")).toBeVisible();
  await screen(page).evaluate((element) => {
    const dataTransfer = new DataTransfer();
    for (const name of ["a", "b"]) dataTransfer.items.add(new File([new Uint8Array(13 << 20)], name));
    element.dispatchEvent(new DragEvent("drop", { bubbles: true, dataTransfer }));
  });
  await expect(page.getByText("26.0 MB is more than the 25 MB")).toBeVisible();
  expect(existsSync(`${home}/.oats-attachments`)).toBe(false);
  await give(screen(page), "drop", { "good.txt": 5, "-bad.txt": 5 });
  await expect(page.getByText("-bad.txt was not uploaded")).toBeVisible();
  await expect(page.getByText("Give it a name of at most")).toBeVisible();
  await page.keyboard.press("Enter");
  await expect.poll(() => machine.read(`${home}/typed`)).toBe("my draft\n");
});
