import { mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, posix } from "node:path";
import { test as base, expect } from "@playwright/test";
import { root } from "../scripts/paths.ts";
import { sectionsOf, Terminal } from "./support/manual.ts";
import { followTutorial, SERVE, TUTORIAL } from "./support/tutorial.ts";

const test = base.extend<{ folder: string }>({
  // biome-ignore lint/correctness/noEmptyPattern: Playwright reads a fixture's needs from this pattern.
  folder: async ({}, use) => {
    const folder = mkdtempSync(join(tmpdir(), "starwright-"));
    await use(folder);
    rmSync(folder, { recursive: true, force: true });
  },
});

test.setTimeout(180_000);

const listed = (folder: string, ending: string) =>
  readdirSync(join(root, folder)).flatMap((name) => (name.endsWith(ending) ? [posix.join(folder, name)] : []));

test("the tutorial can be followed in the designer", ({ page, folder }) => followTutorial(page, folder));

test("the tutorial can be followed without the designer", ({ folder }) => {
  const terminal = new Terminal(folder);
  for (const action of sectionsOf(TUTORIAL).flatMap((section) => section.actions)) {
    if (!("command" in action && action.command === SERVE)) terminal.play(action);
  }
  expect(terminal.type("starwright schedules").printed).toContain("02:00:00");
});

for (const page of listed("docs/loads", ".md")) {
  test(`the example in ${page} prints what it shows`, ({ folder }) => {
    const actions = sectionsOf(page).find((section) => section.heading === "Example")?.actions ?? [];
    const queries = actions.filter((it) => "command" in it && it.command.startsWith("starwright query"));
    expect(queries.length, "rows before and after").toBeGreaterThan(1);
    const terminal = new Terminal(folder);
    for (const action of [{ command: "starwright init" }, ...actions]) terminal.play(action);
  });
}
