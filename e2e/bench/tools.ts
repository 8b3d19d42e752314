// The other programs that benchmarks run, each installed with pip into an environment of its own.
import { spawnSync } from "node:child_process";
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { cache } from "../../scripts/paths.ts";
import { run, say } from "../../scripts/shell.ts";

const DUCKDB = "duckdb==1.5.5";
const PACKAGES = {
  duckdb: ["duckdb-cli==1.5.5"],
  "tpchgen-cli": ["tpchgen-cli==4.0.0"],
  dbt: [DUCKDB, "dbt-core==1.11.17", "dbt-duckdb==1.12.0"],
  sqlmesh: [DUCKDB, "sqlmesh==0.236.4"],
};

const NO_REPORTING = {
  DO_NOT_TRACK: "1",
  DBT_SEND_ANONYMOUS_USAGE_STATS: "false",
  SQLMESH__DISABLE_ANONYMIZED_ANALYTICS: "true",
};

/** Gives the program's path. */
export async function tool(name: keyof typeof PACKAGES): Promise<string> {
  const folder = join(cache, `bench-${PACKAGES[name].join("-").replaceAll("==", "-")}`);
  const [python, installed] = [join(folder, "bin/python"), join(folder, "installed")];
  if (!existsSync(installed)) {
    say(`installing ${name} in ${folder}`);
    await run("python3", ["-m", "venv", "--clear", folder]);
    await run(python, ["-m", "pip", "install", "--quiet", ...PACKAGES[name]]);
    writeFileSync(installed, "");
  }
  // The package's own `duckdb` is a Python launcher, which would add its start to the floor's time.
  const native = "import duckdb_cli; print(duckdb_cli.__path__[0])";
  return name === "duckdb" ? join(printed([python, "-c", native], folder), name) : join(folder, "bin", name);
}

/** Runs a command in a folder, and gives its standard output. */
export function printed([program = "", ...args]: string[], cwd: string): string {
  const env = { ...process.env, ...NO_REPORTING };
  const { error, status, stdout, stderr } = spawnSync(program, args, { cwd, env, encoding: "utf8" });
  if (error || status !== 0) throw new Error(`${program} failed:\n${error?.message ?? stdout + stderr}`);
  return stdout.trim();
}

/** Node.js can't ask how much memory a child took. */
const METER = `import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.call(sys.argv[1:], stdout=sys.stderr)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(status)`;

export type Cost = { ms: number; peakMb: number };

/** Of the whole process. */
export function cost(command: string[], cwd: string): Cost {
  const [seconds = 0, peak = 0] = printed(["python3", "-c", METER, ...command], cwd)
    .split(" ")
    .map(Number);
  return { ms: seconds * 1000, peakMb: (peak * (process.platform === "darwin" ? 1 : 1024)) / 1e6 };
}
