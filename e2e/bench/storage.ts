// The kinds of warehouse that benchmarks load.
import { appendFileSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { LOCAL_LAKE as SETTING } from "../../scripts/cases.ts";
import { ensureExtensions } from "../../scripts/databases.ts";

export type Storage = {
  /** Its files and folders, in a project's. */
  paths: string[];
  /** Has the project in this folder load it. */
  choose(folder: string): void;
  /** The arguments with which DuckDB's own program opens it. */
  opening(): string[];
};

export const DUCKDB_FILE: Storage = {
  paths: ["warehouse.duckdb", "warehouse.duckdb.wal"],
  choose: () => {},
  opening: () => ["warehouse.duckdb"],
};

export const LOCAL_LAKE: Storage = {
  paths: ["lake", "lake.sqlite", "lake.sqlite-wal", "lake.sqlite-shm"],
  choose(folder) {
    process.env.STARWRIGHT_EXTENSIONS = ensureExtensions();
    appendFileSync(join(folder, "starwright.yaml"), SETTING);
  },
  opening() {
    const load = (name: string) => `LOAD '${join(ensureExtensions(), name).replaceAll("'", "''")}.duckdb_extension'`;
    const attach = "ATTACH 'ducklake:sqlite:lake.sqlite' AS lake (DATA_PATH 'lake/', OVERRIDE_DATA_PATH true)";
    return ["-cmd", [load("ducklake"), load("sqlite_scanner"), attach, "USE lake"].join("; ")];
  },
};

function bytes(path: string): number {
  const entry = statSync(path, { throwIfNoEntry: false });
  if (!entry?.isDirectory()) return entry?.size ?? 0;
  return readdirSync(path).reduce((sum, name) => sum + bytes(join(path, name)), 0);
}

/** In bytes. */
export const sizeOf = ({ paths }: Storage, folder: string) =>
  paths.reduce((sum, path) => sum + bytes(join(folder, path)), 0);
