import type { Benchmark } from "./harness.ts";
import { life } from "./life.ts";
import { LOCAL_LAKE } from "./storage.ts";

export default ((bench) => life(bench, LOCAL_LAKE, 1.5)) satisfies Benchmark;
