// The star workload: its data, and the four programs that load it.
import { cpSync, existsSync, mkdirSync, renameSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { cache } from "../../scripts/paths.ts";
import { say } from "../../scripts/shell.ts";
import { binary } from "../support/project.ts";
import { type Bench, type Figure, median, ms } from "./harness.ts";
import { DUCKDB_FILE, type Storage, sizeOf } from "./storage.ts";
import { type Cost, cost, printed, tool } from "./tools.ts";

const PEERS = join(import.meta.dirname, "peers");

export const LOADS = ["initial", "incremental", "unchanged"] as const;
export type Load = (typeof LOADS)[number];

/** A copy of a project, and the command for each load. */
export type Loader = { folder: string; commands: Record<Load, string[]>; storage: Storage };

export type Round = Record<Load, Cost & { fileMb: number; checksums: string }>;

/** Gives the folder that holds `day0` and `day1`. They are made once, and kept. */
export async function starData(scale: number): Promise<string> {
  const folder = join(cache, `bench-star-${scale}`);
  if (existsSync(folder)) return folder;
  const [generator, duckdb, scratch] = [await tool("tpchgen-cli"), await tool("duckdb"), `${folder}-unfinished`];
  say(`making the data in ${folder}`);
  rmSync(scratch, { recursive: true, force: true });
  for (const part of ["raw", "day0", "day1"]) mkdirSync(join(scratch, part), { recursive: true });
  const tables = "customer,part,supplier,nation,orders,lineitem";
  printed([generator, "parquet", "-q", "-s", String(scale), "-T", tables, "-o", "raw"], scratch);
  printed([duckdb, "-bail", "-f", join(PEERS, "data.sql")], scratch);
  rmSync(join(scratch, "raw"), { recursive: true });
  renameSync(scratch, folder);
  return folder;
}

function loader(bench: Bench, from: string, command: (load: Load) => string[], storage = DUCKDB_FILE): Loader {
  const folder = bench.folder();
  cpSync(from, folder, { recursive: true });
  const [initial, incremental, unchanged] = [command("initial"), command("incremental"), command("unchanged")];
  return { folder, commands: { initial, incremental, unchanged }, storage };
}

export function starwright(bench: Bench, storage = DUCKDB_FILE): Loader {
  const copy = loader(bench, join(import.meta.dirname, "star"), () => [binary, "run"], storage);
  storage.choose(copy.folder);
  return copy;
}

export async function floor(bench: Bench, storage = DUCKDB_FILE): Promise<Loader> {
  const duckdb = await tool("duckdb");
  const script = (load: Load) => (load === "initial" ? "initial.sql" : "incremental.sql");
  const command = (load: Load) => [duckdb, "-bail", ...storage.opening(), "-f", script(load)];
  return loader(bench, join(PEERS, "floor"), command, storage);
}

export async function dbt(bench: Bench): Promise<Loader> {
  const program = await tool("dbt");
  const copy = loader(bench, join(PEERS, "dbt"), () => [program, "build"]);
  // So that every timed run has a warm cache.
  printed([program, "parse"], copy.folder);
  return copy;
}

/** Its clock moves on a day for each load. Otherwise no interval would be due, and the sources would stay unread. */
export async function sqlmesh(bench: Bench): Promise<Loader> {
  const program = await tool("sqlmesh");
  const args = {
    initial: ["plan", "--auto-apply", "--no-prompts", "--skip-tests", "--execution-time", "1998-08-03"],
    incremental: ["run", "--end", "1998-08-03"],
    unchanged: ["run", "--end", "1998-08-04"],
  };
  return loader(bench, join(PEERS, "sqlmesh"), (load) => [program, ...args[load]]);
}

/** The three loads into a new warehouse. Checksums take longer than the loads, so only some have them. */
export async function round(own: Loader, data: string, checked: readonly Load[]): Promise<Round> {
  const [duckdb, { folder, commands, storage }] = [await tool("duckdb"), own];
  for (const path of storage.paths) rmSync(join(folder, path), { force: true, recursive: true });
  const play = (load: Load) => {
    rmSync(join(folder, "src"), { force: true });
    symlinkSync(join(data, load === "initial" ? "day0" : "day1"), join(folder, "src"));
    const spent = cost(commands[load], folder);
    const check = [duckdb, "-csv", ...storage.opening(), "-f", join(PEERS, "check.sql")];
    return {
      ...spent,
      fileMb: sizeOf(storage, folder) / 1e6,
      checksums: checked.includes(load) ? printed(check, folder) : "",
    };
  };
  return { initial: play("initial"), incremental: play("incremental"), unchanged: play("unchanged") };
}

export function mustAgree(name: string, own: Round, floor: Round): void {
  const wrong = LOADS.find((load) => own[load].checksums !== floor[load].checksums);
  if (wrong)
    throw new Error(
      `after the ${wrong} load, ${name} has\n${own[wrong].checksums}\nand the floor\n${floor[wrong].checksums}`,
    );
}

export const typical = (rounds: Round[], load: Load, what: keyof Cost | "fileMb") =>
  median(rounds.map((it) => it[load][what]));

/** `timeReach` takes the place of each load's own. */
export function overTheFloor(own: Round[], floor: Round[], timeReach?: number): Figure[] {
  const figure = (what: string, load: Load, kind: keyof Cost | "fileMb", reach: number): Figure => {
    const [ours, theirs] = [typical(own, load, kind), typical(floor, load, kind)];
    const shown = (value: number) => (kind === "ms" ? ms(value) : `${value.toFixed(0)} MB`);
    const detail = `${shown(ours)}, the floor ${shown(theirs)}`;
    return { what: `${what}, over the floor`, value: ours / theirs, reach, unit: "×", detail };
  };
  return [
    figure("initial load", "initial", "ms", timeReach ?? 1.05),
    figure("incremental load", "incremental", "ms", timeReach ?? 1),
    figure("nothing changed", "unchanged", "ms", timeReach ?? 1),
    figure("peak memory, initial", "initial", "peakMb", 1.25),
    figure("peak memory, incremental", "incremental", "peakMb", 1.25),
    figure("warehouse size", "incremental", "fileMb", 1.25),
  ];
}
