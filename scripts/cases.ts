import { readdirSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import { ensureExtensions, runSql, startDatabase, startObjectStore } from "./databases.ts";
import { root } from "./paths.ts";
import { testBinary } from "./rust.ts";
import { attempt, Failure } from "./shell.ts";

export const CASES = join(root, "server/tests/cases");

/**
 * Plays the cases, with these lines added to each one's starwright.yaml. There, `{case}` stands for a number that each
 * case has to itself. Says whether all pass.
 */
type Play = (settings: string) => Promise<boolean>;

function onLocalLake(play: Play): Promise<boolean> {
  process.env.STARWRIGHT_EXTENSIONS ||= ensureExtensions();
  return play("warehouse: {ducklake: {catalog: lake.sqlite, files: lake}}\n");
}

async function onServers(play: Play, count: number): Promise<boolean> {
  const postgres = await startDatabase("postgres");
  try {
    const store = await startObjectStore();
    try {
      const numbers = Array.from({ length: count }, (_, number) => number);
      runSql(postgres, "postgres", numbers.map((it) => `CREATE DATABASE lake_${it} OWNER tester;`).join("\n"));
      for (const number of numbers) process.env[`LAKE_${number}`] = `${postgres.url}/lake_${number}`;
      Object.assign(process.env, store.env, { STARWRIGHT_EXTENSIONS: postgres.extensions });
      return await play(`warehouse: {ducklake: {catalog_from: "LAKE_{case}", files: "s3://${store.bucket}/{case}"}}\n`);
    } finally {
      await store.stop();
    }
  } finally {
    await postgres.stop();
  }
}

/** Each kind of warehouse starts what it needs for so many cases, plays them with the settings that select it, and cleans up. */
const WAREHOUSES = new Map<string, (play: Play, count: number) => Promise<boolean>>([
  ["duckdb", (play) => play("")],
  ["ducklake", onLocalLake],
  ["ducklake-servers", onServers],
]);

function countCases(path: string): number {
  if (!statSync(path, { throwIfNoEntry: false })?.isDirectory()) return 1;
  return readdirSync(path, { recursive: true, encoding: "utf8" }).filter((it) => it.endsWith(".case")).length;
}

/** Says whether all pass. Paths are from `folder`. */
export async function playOn([kind, ...paths]: string[], folder: string, profile: string[] = []): Promise<boolean> {
  const onWarehouse = WAREHOUSES.get(kind ?? "");
  if (!onWarehouse) {
    const fault = kind ? `\`${kind}\` is no kind of warehouse` : "`./x cases` needs a kind of warehouse";
    throw new Failure(`${fault}. The kinds are: ${[...WAREHOUSES.keys()].join(", ")}`);
  }
  const runner = await testBinary("cases", profile);
  const count = (paths.length ? paths : [CASES]).reduce((sum, path) => sum + countCases(resolve(folder, path)), 0);
  return onWarehouse((settings) => attempt(runner, ["--play", settings, ...paths], folder), count);
}

export async function playCases(args: string[]): Promise<void> {
  // ./x has left the user's folder, and each case runs in its own.
  const folder = process.env.OLDPWD ?? ".";
  const binary = process.env.STARWRIGHT_BINARY;
  if (binary?.includes("/")) process.env.STARWRIGHT_BINARY = resolve(folder, binary);
  if (!(await playOn(args, folder))) process.exitCode = 1;
}
