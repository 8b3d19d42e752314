import { readdirSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import type { Benchmark, Figure } from "../e2e/bench/harness.ts";
import { type Mode, root } from "./paths.ts";
import { Failure, say } from "./shell.ts";

const FOLDER = join(root, "e2e/bench");
const ENDING = ".bench.ts";

function line({ what, value, reach, isLeast, unit, detail }: Figure): string {
  const isMet = reach !== undefined && (isLeast ? value >= reach : value <= reach);
  const word = (isLeast ? ["UNDER", "above"] : ["OVER", "within"])[Number(isMet)];
  const verdict = reach === undefined ? "" : `${word} ${reach} ${unit}`;
  return `${what.padEnd(48)}${value.toFixed(2).padStart(6)} ${unit.padEnd(4)}${verdict.padEnd(16)}${detail}`;
}

/** A figure over its reach is reported, and is no failure: speed depends on what else the machine is doing. */
export async function bench(args: string[], build: (mode: Mode) => Promise<string>): Promise<void> {
  const files = readdirSync(FOLDER).filter((file) => file.endsWith(ENDING));
  const known = files.map((file) => file.slice(0, -ENDING.length)).sort();
  const chosen = args.filter((arg) => arg !== "--debug");
  const unknown = chosen.find((name) => !known.includes(name));
  if (unknown) throw new Failure(`there is no benchmark \`${unknown}\`: choose from ${known.join(", ")}`);

  const mode = args.includes("--debug") ? "debug" : "release";
  // The harness reads this as it is imported.
  process.env.STARWRIGHT_BINARY = await build(mode);
  const { Bench } = await import("../e2e/bench/harness.ts");
  if (mode === "debug") say("this is a debug build, so the figures say nothing of the product");
  for (const name of chosen.length ? chosen : known) {
    const benchmark: Benchmark = (await import(pathToFileURL(join(FOLDER, name + ENDING)).href)).default;
    const harness = new Bench();
    try {
      for (const figure of await benchmark(harness)) console.log(`${name.padEnd(13)}${line(figure)}`);
    } finally {
      await harness.close();
    }
  }
}
