import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { brotliCompressSync, constants, gunzipSync, gzipSync } from "node:zlib";
import { designerFolder, type Mode } from "./paths.ts";

/** Contents by path within the designer's folder. */
export type Files = Map<string, Buffer>;

const COMPRESS_OVER_BYTES = 1000;
/** Pages wait for these. Brotli makes them 30% smaller, but is slow, and not every browser takes it over HTTP. */
const ALSO_AS_BROTLI = ["assets/app.wasm", "assets/split_later.wasm"];
const BROTLI = { params: { [constants.BROTLI_PARAM_LGWIN]: constants.BROTLI_MAX_WINDOW_BITS } };

/** Makes the designer's folder hold exactly these files. An unchanged one isn't touched, or the server would be rebuilt. */
export function publish(files: Files, mode: Mode): void {
  const [dist, kept] = [designerFolder(mode), new Set<string>()];
  for (const [name, contents] of files) {
    const compress = mode === "release" && contents.length > COMPRESS_OVER_BYTES;
    const path = join(dist, compress ? `${name}.gz` : name);
    kept.add(path);
    const isCurrent = holds(path, contents, compress);
    if (compress && ALSO_AS_BROTLI.includes(name)) {
      const twin = join(dist, `${name}.br`);
      kept.add(twin);
      if (!isCurrent || !existsSync(twin)) replace(twin, brotliCompressSync(contents, BROTLI));
    }
    if (!isCurrent) replace(path, compress ? gzipSync(contents, { level: 9 }) : contents);
  }
  for (const name of readdirSync(dist, { recursive: true, encoding: "utf8" })) {
    const path = join(dist, name);
    if (!kept.has(path) && statSync(path, { throwIfNoEntry: false })?.isFile()) rmSync(path, { force: true });
  }
}

/** Writes a built designer out uncompressed, for a host that only serves files.  */
export function copyPlain(from: string, to: string): void {
  for (const name of readdirSync(from, { recursive: true, encoding: "utf8" })) {
    if (
      name.endsWith(".br") ||
      name.includes("sign-in") ||
      name.startsWith("index.") ||
      !statSync(join(from, name)).isFile()
    )
      continue;
    const stored = readFileSync(join(from, name));
    replace(join(to, name.replace(/\.gz$/, "")), name.endsWith(".gz") ? gunzipSync(stored) : stored);
  }
}

function holds(path: string, contents: Buffer, compressed: boolean): boolean {
  if (!existsSync(path)) return false;
  const stored = readFileSync(path);
  return contents.equals(compressed ? gunzipSync(stored) : stored);
}

/** By renaming, since a debug server may be reading the file. */
function replace(path: string, contents: Buffer): void {
  const partial = `${path}.${process.pid}.partial`;
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(partial, contents);
  renameSync(partial, path);
}
