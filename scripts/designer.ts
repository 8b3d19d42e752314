import { existsSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import { build } from "esbuild";
import { type Files, publish } from "./dist.ts";
import { designerFolder, type Mode, root } from "./paths.ts";
import { TOOLS, toolCargo, toolTarget, WASM, wasmCargo, wasmTarget } from "./rust.ts";
import { Failure, run } from "./shell.ts";

/** Bundles in `assets/`, by name. Only `boot` and `styles` load with the page; the app imports the rest on demand. */
const ENTRIES = {
  boot: "public/scripts/boot.ts",
  duckdb: "public/scripts/duckdb.ts",
  "duckdb-worker": "public/scripts/duckdb-worker.ts",
  editor: "public/scripts/editor.ts",
  "sign-in": "public/scripts/sign-in.ts",
  start: "public/scripts/start.ts",
  styles: "public/styles/main.css",
};

const COPIES = {
  "index.html": "public/index.html",
  "sign-in.html": "public/sign-in.html",
  "assets/favicon.svg": "public/favicon.svg",
  "assets/duckdb.wasm": "node_modules/@duckdb/duckdb-wasm/dist/duckdb-eh.wasm",
};

const DUCKDB_WORKER = "node_modules/@duckdb/duckdb-wasm/dist/duckdb-browser-eh.worker.js";

/** The part of a release build that the first paint doesn't need: see app/src/later.rs. */
const LATER = "split_later.wasm";

export async function buildDesigner(mode: Mode): Promise<void> {
  const profile = mode === "release" ? "wasm-release" : "wasm-dev";
  const app = ["--package", "starwright-app", "--profile", profile];
  await wasmCargo(mode === "release" ? ["rustc", ...app, "--", "-Clink-arg=--emit-relocs"] : ["build", ...app]);

  const bindings = await bind(join(wasmTarget, WASM, profile), mode);

  const files = await bundle(bindings, mode);
  files.set("assets/app.wasm", readFileSync(join(bindings, "app_bg.wasm")));
  if (mode === "release") files.set(`assets/${LATER}`, readFileSync(join(bindings, LATER)));
  for (const [name, source] of Object.entries(COPIES)) files.set(name, readFileSync(join(root, source)));
  const worker = [readFileSync(join(root, DUCKDB_WORKER)), files.get("assets/duckdb-worker.js")];
  files.set("assets/duckdb-worker.js", Buffer.from(worker.join("\n")));
  files.set("shared/index.html", staticPage());
  publish(files, mode);
}

/** What a static host gives for `/shared`. The server never does, so the mark tells the page that there is no project. */
function staticPage(): Buffer {
  const page = readFileSync(join(root, COPIES["index.html"]), "utf8").replace("<html ", "<html data-static ");
  // The site may be in any folder of its host.
  return Buffer.from(page.replaceAll('"/assets/', '"../assets/'));
}

/** Returns the folder of the module's bindings, which are made again only when the module has changed. */
async function bind(built: string, mode: Mode): Promise<string> {
  const module = join(built, "starwright-app.wasm");
  const folder = join(built, "bindings");
  const stamp = join(folder, "stamp");
  const version = String(statSync(module).mtimeMs);
  if (existsSync(stamp) && readFileSync(stamp, "utf8") === version) return folder;

  rmSync(stamp, { force: true });
  if (mode === "release") {
    // This module is small and seldom made, so optimising the tools would not pay.
    await toolCargo(["build", ...TOOLS]);
    await run(join(toolTarget, "debug/starwright-split"), [module, folder]);
    await run(join(toolTarget, "debug/starwright-bindgen"), [join(folder, "main.wasm"), folder, "--strip"]);
  } else {
    await toolCargo(["build", "--package", "starwright-bindgen", "--profile", "tool"]);
    await run(join(toolTarget, "tool/starwright-bindgen"), [module, folder]);
  }

  writeFileSync(stamp, version);
  return folder;
}

async function bundle(bindings: string, mode: Mode): Promise<Files> {
  const dist = designerFolder(mode);
  const { outputFiles } = await build({
    absWorkingDir: root,
    entryPoints: ENTRIES,
    alias: { "starwright-app": join(bindings, "app.js") },
    bundle: true,
    format: "esm",
    target: "es2022",
    minify: mode === "release",
    loader: { ".woff2": "file", ".svg": "dataurl" },
    outdir: join(dist, "assets"),

    write: false,
  }).catch(() => {
    // esbuild has printed each error with its place.
    throw new Failure("bundling the scripts and styles failed");
  });
  return new Map(outputFiles.map((file) => [relative(dist, file.path), Buffer.from(file.contents)]));
}
