import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { cache, designerFolder, target } from "./paths.ts";
import { attempt, type Env, Failure, output, result, run, say, which } from "./shell.ts";

export const WASM = "wasm32-unknown-unknown";
/** Apart from native builds, so that neither waits for the other's lock. */
export const wasmTarget = join(target, "wasm");
export const toolTarget = join(target, "tools");
export const TOOLS = ["--package", "starwright-bindgen", "--package", "starwright-split"];

const CONDA_RUST = "1.96.0";
const condaPrefix = join(cache, `rust-${CONDA_RUST}`);
const COMPONENTS = new Map([
  ["fmt", "rustfmt"],
  ["clippy", "clippy"],
]);

/** The second tells server/build.rs that the designer is built, which it would otherwise do itself for a release. */
export const CARGO_ENV = { CARGO_TARGET_DIR: target, STARWRIGHT_DESIGNER: designerFolder("release") };

/** Cargo from the user's own toolchain, unless `env` names another. */
export async function cargo(args: string[], env: Env = {}): Promise<void> {
  requireRust();
  await ensureComponent(args[0] ?? "", env);
  await run("cargo", args, { ...CARGO_ENV, ...env });
}

/** Builds one of the server's test targets, and gives its path. */
export async function testBinary(name: string, profile: string[] = []): Promise<string> {
  const build = ["test", ...profile, "--test", name, "--no-run"];
  await cargo(build);
  const messages = result("cargo", [...build, "--message-format=json"], CARGO_ENV).split("\n");
  const built = messages.map((line) => JSON.parse(line)).find((it) => it.executable && it.target.name === name);
  if (!built) throw new Failure(`Cargo did not say where the test \`${name}\` is`);
  return built.executable;
}

/** Cargo for the browser. */
export async function wasmCargo(args: string[], env: Env = {}): Promise<void> {
  await cargo(args, { ...env, ...(await wasmToolchain()), CARGO_TARGET_DIR: wasmTarget, CARGO_BUILD_TARGET: WASM });
}

/** Cargo for the tools that finish the designer's module. */
export async function toolCargo(args: string[], env: Env = {}): Promise<void> {
  await cargo(args, { ...env, CARGO_TARGET_DIR: toolTarget });
}

/** The variables that select a toolchain with the wasm target, which is installed if there is none. */
async function wasmToolchain(): Promise<Env> {
  requireRust();
  if (existsSync(output("rustc", ["--print", "target-libdir", "--target", WASM]) ?? "")) return {};
  // conda-forge's Rust is there only if rustup has failed before, so rustup isn't asked again.
  if (!existsSync(join(condaPrefix, "bin/cargo")) || !existsSync(join(condaPrefix, "lib/rustlib", WASM))) {
    say(`adding Rust's ${WASM} target`);
    if (which("rustup") && (await attempt("rustup", ["target", "add", WASM]))) return {};
    await installCondaRust();
  }
  return { PATH: `${join(condaPrefix, "bin")}${delimiter}${process.env.PATH}` };
}

async function installCondaRust(): Promise<void> {
  const conda = which("micromamba", "mamba", "conda");
  if (!conda) {
    throw new Failure(
      `the designer needs Rust's ${WASM} target. With rustup, run \`rustup target add ${WASM}\`. ` +
        "Otherwise add it the way you installed Rust, or install micromamba. Then try again.",
    );
  }
  say(`rustup could not add it; installing conda-forge's Rust ${CONDA_RUST} in ${condaPrefix}, for wasm only`);
  const packages = [`rust=${CONDA_RUST}`, `rust-std-${WASM}=${CONDA_RUST}`];
  await run(conda, ["create", "-y", "-q", "-p", condaPrefix, "--override-channels", "-c", "conda-forge", ...packages]);
}

async function ensureComponent(command: string, env: Env): Promise<void> {
  const component = COMPONENTS.get(command);
  if (!component || output("cargo", [command, "--version"], env)) return;
  say(`adding ${component}`);
  if (!(await attempt("rustup", ["component", "add", component]))) {
    throw new Failure(`rustup could not add ${component}. Install it the way you installed Rust, and try again.`);
  }
}

function requireRust(): void {
  if (!which("cargo")) throw new Failure("Rust is needed. Install it with rustup, and try again.");
}
