import { readdirSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import { ensureExtensions, runSql, startDatabase, startObjectStore } from "./databases.ts";
import { root } from "./paths.ts";
import { testBinary } from "./rust.ts";
import { attempt, type Env, Failure } from "./shell.ts";

const CASES = join(root, "server/tests/cases");
export const LOCAL_LAKE = "warehouse: {ducklake: {catalog: lake.sqlite, files: lake}}\n";
/** Of the cases in order, `./x test` plays one in so many on PostgreSQL and S3. */
const STRIDE_ON_SERVERS = 12;

/**
 * Plays the cases, with these lines added to each one's starwright.yaml. There, `{case}` stands for a number that each
 * case has to itself. Says whether all pass.
 */
type Play = (settings: string, env?: Env) => Promise<boolean>;

function onLocalLake(play: Play): Promise<boolean> {
  return play(LOCAL_LAKE, { STARWRIGHT_EXTENSIONS: ensureExtensions() });
}

async function onServers(play: Play, count: number): Promise<boolean> {
  const postgres = await startDatabase("postgres");
  try {
    const store = await startObjectStore();
    try {
      const numbers = Array.from({ length: count }, (_, number) => number);
      runSql(postgres, "postgres", numbers.map((it) => `CREATE DATABASE lake_${it} OWNER tester;`).join("\n"));
      const urls = Object.fromEntries(numbers.map((it) => [`LAKE_${it}`, `${postgres.url}/lake_${it}`]));
      const settings = `warehouse: {ducklake: {catalog_from: "LAKE_{case}", files: "s3://${store.bucket}/{case}"}}\n`;
      return await play(settings, { ...urls, ...store.env, STARWRIGHT_EXTENSIONS: postgres.extensions });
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

function casesAt(path: string): string[] {
  if (!statSync(path, { throwIfNoEntry: false })?.isDirectory()) return [path];
  const names = readdirSync(path, { recursive: true, encoding: "utf8" }).filter((it) => it.endsWith(".case"));
  return names.sort().map((name) => join(path, name));
}

/** Says whether all pass. Paths are from `folder`. */
async function playOn(
  [kind, ...paths]: string[],
  folder: string,
  profile: string[] = [],
  env: Env = {},
): Promise<boolean> {
  const onWarehouse = WAREHOUSES.get(kind ?? "");
  if (!onWarehouse) {
    const fault = kind ? `\`${kind}\` is no kind of warehouse` : "`./x cases` needs a kind of warehouse";
    throw new Failure(`${fault}. The kinds are: ${[...WAREHOUSES.keys()].join(", ")}`);
  }
  const runner = await testBinary("cases", profile);
  const count = (paths.length ? paths : [CASES]).flatMap((path) => casesAt(resolve(folder, path))).length;
  return onWarehouse(
    (settings, own) => attempt(runner, ["--play", settings, ...paths], folder, { ...env, ...own }),
    count,
  );
}

export async function playCases(args: string[]): Promise<void> {
  // ./x has left the user's folder, and each case runs in its own.
  const folder = process.env.OLDPWD ?? ".";
  const binary = process.env.STARWRIGHT_BINARY;
  if (binary?.includes("/")) process.env.STARWRIGHT_BINARY = resolve(folder, binary);
  if (!(await playOn(args, folder))) process.exitCode = 1;
}

/** All of the cases on a local lake, and some of them on servers. */
export async function playOnLakes(binary: string): Promise<void> {
  const some = casesAt(CASES).filter((_, position) => position % STRIDE_ON_SERVERS === 0);
  for (const args of [["ducklake"], ["ducklake-servers", ...some]]) {
    if (!(await playOn(args, root, ["--release"], { STARWRIGHT_BINARY: binary })))
      throw new Failure(`a case fails on ${args[0]}`);
  }
}
