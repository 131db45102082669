import { rmSync } from "node:fs";
import fc from "fast-check";
import { filesOf } from "../src/instance/patch";
import { groves } from "../src/state/lineage";
import type { Instance } from "../src/state/roster";
import { expect, test } from "./fixtures";

const seed = Number(process.env.SEED ?? 1);

test("whatever the parents, each instance has one row, below the parent that it is indented under", () => {
  const name = fc.constantFrom("a", "b", "c", "d", "e");
  const record = fc.record({
    name,
    parent: fc.option(name, { nil: undefined }),
    host: fc.constantFrom("", "far"),
    workspace: fc.constantFrom("/x", "/y"),
    team: fc.constantFrom("t", undefined),
  });
  const property = fc.property(fc.array(record, { maxLength: 12 }), (records) => {
    const all = records.map((one, i) => ({ ...one, key: `${i}`, createdAt: new Date(i).toISOString() }) as Instance);
    const rows = groves(all).flatMap((grove) => grove.rows);
    expect(rows.map(({ instance }) => instance.key).toSorted()).toEqual(all.map(({ key }) => key).toSorted());
    for (const [i, { instance, depth }] of rows.entries()) {
      if (depth > 0)
        expect(rows.slice(0, i).findLast((row) => row.depth === depth - 1)?.instance).toMatchObject({
          name: instance.parent,
          host: instance.host,
        });
    }
  });
  fc.assert(property, { seed, numRuns: 300 });
});

test("git's patch of any files reads back as their names and lines", async ({ machine }) => {
  const name = fc.string({ unit: fc.constantFrom("a", " b", " ", "é", "日", '"', "\\", "\t", "\n"), minLength: 1, maxLength: 5 });
  const line = fc.constantFrom(
    "",
    "text",
    "diff --git a/x b/x",
    "@@ -1 +1 @@",
    "-- a/x",
    "++ b/x",
    "rename to y",
    "\\ No newline",
    "GIT binary patch",
  );
  const property = fc.asyncProperty(fc.dictionary(name, fc.array(line), { minKeys: 1, maxKeys: 4 }), name, async (files, moved) => {
    await machine.run("git", "reset", "-q", "--hard");
    for (const [path, lines] of Object.entries(files)) machine.write(`new/${path}`, lines.map((text) => `${text}\n`).join(""));
    machine.write(`moved/${moved}`, machine.read("cart.ts"));
    rmSync(`${machine.repo}/cart.ts`);
    const read = filesOf(await machine.run("sh", "-c", "git add -A && git diff --cached --binary"));
    expect(read[0]).toMatchObject({ from: "cart.ts", path: `moved/${moved}`, lines: [] });
    const added = read
      .slice(1)
      .map(({ path, binary, lines }) => [
        path.slice("new/".length),
        binary || lines.filter(({ kind }) => kind === "added").map(({ text }) => text),
      ]);
    expect(Object.fromEntries(added)).toEqual({ ...files });
  });
  await fc.assert(property, { seed, numRuns: 40 });
});
