import type { Benchmark } from "./harness.ts";
import { life } from "./life.ts";
import { DUCKDB_FILE } from "./storage.ts";

export default ((bench) => life(bench, DUCKDB_FILE, 1.25)) satisfies Benchmark;
