/**
 * Reads the manual's examples from its Markdown.
 *
 * - A `yaml` block holds files, each under a comment with its path.
 * - A `csv` or `sql` block is the file that ends the paragraph before it, as in "…, in `data/sales.csv`:".
 * - A `console` block holds commands after `$ `, each followed by all that it prints. Times may differ.
 * - An `sh` block holds commands that must succeed.
 */
import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { expect } from "@playwright/test";
import { marked, type Token } from "marked";
import { root } from "../../scripts/paths.ts";
import { binary, Project } from "./project.ts";

export type Action = { file: string; text: string } | { command: string; prints?: string };

export type Section = {
  heading: string;
  text: string;
  /** `isFolded` marks those under `<details>`, which do without the designer. */
  actions: (Action & { isFolded: boolean })[];
};

export function tokensOf(page: string): Token[] {
  return marked.lexer(readFileSync(join(root, page), "utf8"));
}

export function sectionsOf(page: string): Section[] {
  const sections: Section[] = [];
  let [isFolded, paragraph] = [false, ""];
  for (const token of tokensOf(page)) {
    if (token.type === "heading") sections.push({ heading: token.text, text: "", actions: [] });
    if (token.type === "html") isFolded = token.raw.startsWith("<details>");
    if (token.type === "paragraph") paragraph = token.text;
    const section = sections.at(-1);
    if (!section) continue;
    section.text += token.raw;
    if (token.type !== "code") continue;
    section.actions.push(...actionsOf(token.lang, `${token.text}\n`, paragraph).map((it) => ({ ...it, isFolded })));
  }
  return sections;
}

function actionsOf(language: string, code: string, paragraph: string): Action[] {
  const under = (head: RegExp) =>
    code.split(head).flatMap((name, index, all) => (index % 2 ? [{ name, rest: all[index + 1] ?? "" }] : []));
  switch (language) {
    case "yaml":
      return under(/^# (\S+\.yaml)\n/m).map(({ name, rest }) => ({ file: name, text: `${rest.trimEnd()}\n` }));
    case "csv":
    case "sql":
      return [...paragraph.matchAll(/`(\S+\.(?:csv|sql))`:$/g)].map(([, file = ""]) => ({ file, text: code }));
    case "console":
      return under(/^\$ ((?:.|\n {4})+)\n/m).map(({ name, rest }) => ({ command: name, prints: rest }));
    case "sh":
      return code.split("\n").flatMap((command) => (command ? [{ command }] : []));
    default:
      return [];
  }
}

/** A command may have to wait for an open page that is reading the warehouse, and then says so. */
const timeless = (text: string) => text.replace(/^Waiting: .*\n/gm, "").replace(/\d+\.\d\d s\b/g, "… s");

/** A reader's shell, with the binary on its path. */
export class Terminal {
  /** The current folder. */
  project: Project;

  constructor(dir: string) {
    this.project = new Project(dir);
  }

  play(action: Action): void {
    if ("file" in action) this.project.write(action.file, action.text);
    else if (action.prints === undefined)
      expect(this.type(action.command), action.command).toMatchObject({ status: 0 });
    else expect(timeless(this.type(action.command).printed), action.command).toBe(timeless(action.prints));
  }

  type(command: string): { status: number | null; printed: string } {
    const { error, status, output } = spawnSync("sh", ["-c", `exec 2>&1; trap 'pwd >&3' EXIT\n${command}`], {
      cwd: this.project.dir,
      env: { ...process.env, PATH: dirname(binary) + delimiter + process.env.PATH },
      stdio: ["ignore", "pipe", "ignore", "pipe"],
      encoding: "utf8",
      timeout: this.project.patience,
    });
    if (error) throw error;
    this.project = new Project(output[3]?.trimEnd() ?? "");
    return { status, printed: output[1] ?? "" };
  }
}
