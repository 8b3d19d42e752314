import { existsSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, posix } from "node:path";
import { test as base, expect } from "@playwright/test";
import Slugger from "github-slugger";
import { marked } from "marked";
import { ensureExtensions } from "../scripts/databases.ts";
import { root } from "../scripts/paths.ts";
import { sectionsOf, Terminal, tokensOf } from "./support/manual.ts";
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

test.beforeAll(() => {
  process.env.STARWRIGHT_EXTENSIONS ||= ensureExtensions();
});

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

const manual = [...listed("docs", ".md"), ...listed("docs/loads", ".md")];

for (const page of manual) {
  const actions = sectionsOf(page).find((section) => section.heading === "Example")?.actions;
  if (!actions && !page.startsWith("docs/loads/")) continue;
  test(`the example in ${page} prints what it shows`, ({ folder }) => {
    expect(
      actions?.some((it) => "command" in it && it.prints),
      "it shows what a command prints",
    ).toBe(true);
    const terminal = new Terminal(folder);
    for (const action of [{ command: "starwright init" }, ...(actions ?? [])]) terminal.play(action);
  });
}

test("every link and picture is there, and the README leads to every page", () => {
  const anchorsOf = (page: string) => {
    const slugger = new Slugger();
    return sectionsOf(page).map((section) => slugger.slug(section.heading));
  };
  const links: { from: string; to: string; anchor?: string }[] = [];
  for (const from of [...listed(".", ".md"), ...manual]) {
    marked.walkTokens(tokensOf(from), (token) => {
      if ((token.type !== "link" && token.type !== "image") || URL.canParse(token.href)) return;
      const [path, anchor] = token.href.split("#");
      links.push({ from, to: path ? posix.join(posix.dirname(from), path) : from, anchor });
    });
  }
  const broken = links.filter(
    ({ to, anchor }) => !existsSync(join(root, to)) || (anchor && !anchorsOf(to).includes(anchor)),
  );
  expect(broken).toEqual([]);
  expect(manual.filter((page) => !links.some(({ from, to }) => from === "README.md" && to === page))).toEqual([]);
  expect(listed("docs/images", "").filter((image) => !links.some(({ to }) => to === image))).toEqual([]);
});
