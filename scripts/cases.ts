import { resolve } from "node:path";
import { testBinary } from "./rust.ts";
import { attempt, Failure } from "./shell.ts";

/** Plays the cases, with these lines added to each one's starwright.yaml. Says whether all pass. */
type Play = (settings: string) => Promise<boolean>;

/** Each kind of warehouse starts what it needs, plays the cases with the settings that select it, and cleans up. */
const WAREHOUSES = new Map<string, (play: Play) => Promise<boolean>>([["duckdb", (play) => play("")]]);

export async function playCases([kind, ...paths]: string[]): Promise<void> {
  const onWarehouse = WAREHOUSES.get(kind ?? "");
  if (!onWarehouse) {
    const fault = kind ? `\`${kind}\` is no kind of warehouse` : "`./x cases` needs a kind of warehouse";
    throw new Failure(`${fault}. The kinds are: ${[...WAREHOUSES.keys()].join(", ")}`);
  }
  // ./x has left the user's folder, and each case runs in its own.
  const folder = process.env.OLDPWD ?? ".";
  const binary = process.env.STARWRIGHT_BINARY;
  if (binary?.includes("/")) process.env.STARWRIGHT_BINARY = resolve(folder, binary);

  const runner = await testBinary("cases");
  const passed = await onWarehouse((settings) => attempt(runner, ["--play", settings, ...paths], folder));
  if (!passed) process.exitCode = 1;
}
