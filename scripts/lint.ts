import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { type Mode, target } from "./paths.ts";
import { cargo, TOOLS, toolCargo, wasmCargo } from "./rust.ts";
import { type Env, npmTool, run } from "./shell.ts";

const STRICT = ["--all-targets", "--", "--deny", "warnings"];

/** All that needs no build. */
export async function lintText(): Promise<void> {
  await cargo(["fmt", "--all", "--check"]);
  await run(npmTool("biome"), ["check", "--error-on-warnings"]);
  await run(npmTool("tsc"), []);
}

/** It shares its macros, build scripts and C libraries with the build of the same mode. */
export async function lintServer(mode: Mode, env: Env = {}): Promise<void> {
  // So that this doesn't have to wait for the real one.
  const emptyDesigner = join(target, "empty-designer");
  mkdirSync(join(emptyDesigner, "assets"), { recursive: true });
  const profile = mode === "release" ? ["--release"] : [];
  await cargo(["clippy", ...profile, ...STRICT], { ...env, STARWRIGHT_DESIGNER: emptyDesigner });
}

export async function lintDesigner(env: Env = {}): Promise<void> {
  await wasmCargo(["clippy", "--package", "starwright-app", ...STRICT], env);
  await toolCargo(["clippy", ...TOOLS, ...STRICT], env);
}
