import { homedir } from "node:os";
import { isAbsolute, join, resolve } from "node:path";

export const root = resolve(import.meta.dirname, "..");
export const target = resolve(root, process.env.CARGO_TARGET_DIR || "target");
export const dist = join(root, "public/dist");

const { XDG_CACHE_HOME = "" } = process.env;
/** Downloads that outlive `cargo clean`. server/build.rs keeps DuckDB's library here too. */
export const cache = join(isAbsolute(XDG_CACHE_HOME) ? XDG_CACHE_HOME : join(homedir(), ".cache"), "starwright");

export type Mode = "debug" | "release";

export function serverBinary(mode: Mode): string {
  return join(target, mode, "starwright");
}
