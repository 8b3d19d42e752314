import { homedir } from "node:os";
import { isAbsolute, join, resolve } from "node:path";

export const root = resolve(import.meta.dirname, "..");
export const target = resolve(root, process.env.CARGO_TARGET_DIR || "target");
/** Where `./x package` writes. */
export const dist = join(root, "dist");

const { XDG_CACHE_HOME = "" } = process.env;
/** Downloads that outlive `cargo clean`.  */
export const cache = join(isAbsolute(XDG_CACHE_HOME) ? XDG_CACHE_HOME : join(homedir(), ".cache"), "starwright");

export type Mode = "debug" | "release";

/** The built designer, which a debug server reads and a release build embeds. Apart, neither build undoes the other. */
export function designerFolder(mode: Mode): string {
  return mode === "release" ? join(target, "designer") : join(root, "public/dist");
}

export function serverBinary(mode: Mode): string {
  return join(target, mode, "starwright");
}
