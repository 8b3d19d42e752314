import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Ajv } from "ajv";
import { parse } from "yaml";
import { root } from "../scripts/paths.ts";
import { expect, type Project, test } from "./support/index.ts";

test.use({ example: true });

/** Checks a file as an editor does: by the one schema that the project's settings give for its path. */
function editor(project: Project): (path: string, text: string) => string[] {
  const ajv = new Ajv({ allErrors: true, allowUnionTypes: true });
  const hooked = Object.entries<string>(JSON.parse(project.read(".vscode/settings.json"))["yaml.schemas"]);
  const schemas = hooked.map(([schema, glob]) => ({
    files: new RegExp(`^${glob.replaceAll("*", "[^/]+")}$`),
    validate: ajv.compile(JSON.parse(project.read(schema))),
  }));
  return (path, text) => {
    const [found, ...others] = schemas.filter(({ files }) => files.test(path));
    if (!found || others.length) return [`${path} needs exactly one schema`];
    found.validate(parse(text));
    return (found.validate.errors ?? []).map((it) => `${it.instancePath} ${it.message} ${JSON.stringify(it.params)}`);
  };
}

const filesIn = (folder: string) => readdirSync(folder, { recursive: true, encoding: "utf8" });

/** The project files that a script writes just before a `run` or `check` of everything succeeds. */
function acceptedFiles(script: string): [string, string][] {
  const [accepted, written] = [[] as [string, string][], new Map<string, string>()];
  for (const block of script.replace(/^##.*\n/gm, "").split(/^(?=--- |\$ )/m)) {
    const [, path, removed, text] = block.match(/^--- ([^\n]+\.yaml)( \(removed\))?\n(.*)/s) ?? [];
    if (path && removed) written.delete(path);
    else if (path) written.set(path, text ?? "");
    else if (/^! /m.test(block)) written.clear();
    else if (/^\$ (check|run|run --json)$/m.test(block)) {
      accepted.push(...written);
      written.clear();
    }
  }
  return accepted;
}

test("the files of the example and of the tests' projects are valid", ({ project }) => {
  const [check, tests] = [editor(project), join(root, "server/tests")];
  const example = filesIn(project.dir).filter((path) => path.endsWith(".yaml"));
  const scripts = filesIn(tests).filter((path) => path.endsWith(".case"));
  const files = [
    ...example.map((path): [string, string] => [path, project.read(path)]),
    ...scripts.flatMap((path) => acceptedFiles(readFileSync(join(tests, path), "utf8"))),
  ];
  expect(files.length).toBeGreaterThan(100);
  expect(files.flatMap(([path, text]) => check(path, text).map((fault) => `${fault} in\n${text}`))).toEqual([]);
});

test("a wrong key or word is not valid", ({ project }) => {
  const check = editor(project);
  const wrong = [
    ["starwright.yaml", "{format: 1, name: a, timezone: UTC}", "timezone"],
    ["starwright.yaml", "{format: 1, name: a, contexts: {prod: {models: {m: {folder: x}}}}}", "folder"],
    ["models/m.yaml", "postgres: {url: x}", "url_from"],
    ["models/m/d.yaml", "columns: {id: {type: INTEGER, requierd: true}}", "requierd"],
    ["models/m/d.yaml", "columns: {id: {type: INTEGER, role: key}}", "/columns/id/role"],
    ["models/m/d.yaml", "constraints: {pk: {primary_key: id}}", "/constraints/pk/primary_key"],
    ["interfaces/i.yaml", "mapping: {}", "mapping"],
    ["interfaces/i.yaml", "load: {missing: forget}", "/load/missing"],
    ["strategies/s.yaml", "{changes: x, options: {n: {typ: column}}}", "typ"],
    ["tests/t.yaml", "{interface: i, runs: [{expected: []}]}", "expected"],
    ["interfaces/i.yaml", "load: {slice: fortnight}", "/load/slice"],
    ["plans/p.yaml", "schedule: {each: 5 minutes}", "each"],
    ["layout/i.yaml", "target: [1]", "/target"],
  ] as const;
  for (const [path, text, named] of wrong) expect(check(path, text).join("\n"), text).toContain(named);
  const right = "{mappings: {n: 0}, filters: , load: {strategy: Merge, slice: YEAR, grain: $grain, max_rejects: 1%}}";
  expect(check("interfaces/i.yaml", right)).toEqual([]);
  expect(check("interfaces/i.yaml", "load: {strategy: highest, options: {by: [a, b], least: 2}}")).toEqual([]);
  const rows = "{interface: i, as_of: 2024-01-31, given: {m.d: [{id: 1, a: null, b: true, c: x}]}, expect: []}";
  expect(check("tests/t.yaml", rows)).toEqual([]);
});
