import { spawnSync } from "node:child_process";
import { basename, dirname, join } from "node:path";
import { cargo } from "../../scripts/rust.ts";
import { binary, type Outcome } from "../support/project.ts";

/** Builds a program that only runs SQL on a file, with the DuckDB that Starwright has. */
export async function bareDuckDb(): Promise<(file: string, sql: string) => Outcome> {
  const folder = dirname(binary);
  await cargo(["build", "--quiet", "--example", "bare", ...(basename(folder) === "release" ? ["--release"] : [])]);
  return (file, sql) => spawnSync(join(folder, "examples/bare"), [file, sql], { encoding: "utf8" });
}
