import { existsSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { bench } from "./bench.ts";
import { playCases, playOnLakes } from "./cases.ts";
import { ensureDatabases, ensureSeaweed, lendDatabase } from "./databases.ts";
import { buildDesigner } from "./designer.ts";
import { lintDesigner, lintServer, lintText } from "./lint.ts";
import { checkPackage, makePackage } from "./package.ts";
import { designerFolder, type Mode, root, serverBinary, target } from "./paths.ts";
import { cargo, wasmCargo } from "./rust.ts";
import { Failure, npmTool, run, say } from "./shell.ts";
import { Stages } from "./stages.ts";
import { ensureTrino } from "./trino.ts";

const HELP = `Usage: ./x COMMAND

  run [ARGS]   build everything, make the example project and serve it; ARGS go to \`starwright serve\`
  build        build the release binary, with the designer inside, and print its path
  package      write the archive to install and the static site to dist/, and print their paths; --check tries them
  test         run lint, the Rust tests, the cases on lakes, the browser tests and \`package --check\` on the release build
  cases WAREHOUSE [PATH…]  play the project's cases, or those files and folders, on that kind of warehouse: duckdb,
               ducklake (SQLite and a folder) or ducklake-servers (PostgreSQL and S3)
  lint         check formatting, lints and types
  fmt          format the Rust, TypeScript and CSS
  web          build only the designer, quickly, into public/dist, where a debug server reads it; or with --release
  e2e [ARGS]   build the designer and a debug server, then run the browser tests; ARGS go to Playwright
  bench [NAME] measure the release build against its reaches; --debug tries a benchmark on the debug build
  database KIND  start a throwaway postgres, mysql, mysql9, s3 or trino server, print its address, and stop it on Ctrl+D
  fixtures     store a project, its warehouse and a link as this version writes them, for later ones to open
  screenshots  make the pictures in docs/images, from the example project and the tutorial
  wasm ARGS    run cargo for the browser, as in \`./x wasm check\`

Each command gets what it lacks. CARGO_TARGET_DIR moves the build folder; STARWRIGHT_BROWSER chooses the tests' browser.
STARWRIGHT_BINARY names another binary for \`cases\` to play on.`;

async function build(mode: Mode): Promise<string> {
  await buildDesigner(mode);
  await cargo(["build", ...(mode === "release" ? ["--release"] : [])]);
  return serverBinary(mode);
}

async function serveExample(args: string[]): Promise<void> {
  const binary = await build("release");
  const example = join(target, "example");
  if (!existsSync(example)) await run(binary, ["init", example, "--example"]);
  await run(binary, ["serve", "--project", example, ...args]);
}

async function web(args: string[]): Promise<void> {
  const mode = args.includes("--release") ? "release" : "debug";
  await buildDesigner(mode);
  console.log(designerFolder(mode));
}

async function pack(args: string[]): Promise<void> {
  const made = await makePackage(await build("release"));
  if (args.includes("--check")) {
    await findBrowser();
    await checkPackage(made);
  }
  console.log(`${made.site}\n${made.archive}`);
}

async function lint(): Promise<void> {
  say("checking formatting, lints and types");
  await lintText();
  await lintServer("debug");
  await lintDesigner();
}

async function format(): Promise<void> {
  await cargo(["fmt", "--all"]);
  await run(npmTool("biome"), ["check", "--write"]);
}

async function findBrowser(): Promise<void> {
  // Imported here because Playwright takes a second to load.
  const { ensureBrowser } = await import("./browser.ts");
  await ensureBrowser();
}

/** The main flow is tested in Firefox too. */
async function findBothBrowsers(): Promise<void> {
  await findBrowser();
  const { ensureFirefox } = await import("./browser.ts");
  await ensureFirefox();
}

async function prepareBrowser(): Promise<void> {
  await findBrowser();
  await build("debug");
}

async function browserTests(args: string[]): Promise<void> {
  await findBothBrowsers();
  await build("debug");
  await run(npmTool("playwright"), ["test", "--config", "e2e", ...args]);
}

async function screenshots(): Promise<void> {
  await prepareBrowser();
  const { takeScreenshots } = await import("./screenshots.ts");
  await takeScreenshots();
}

/** Everything is tested on the release build: it is what users get, and the package needs it anyway. */
async function test(): Promise<void> {
  const stages = new Stages();
  // Each build ends in a few large crates, which leave cores idle. Lints fill those, and must not hold the build up.
  const aside = { CARGO_BUILD_JOBS: String(Math.ceil(availableParallelism() / 2)) };
  try {
    await stages.run("checking formatting, and TypeScript's lints and types", lintText);
    // This adds clippy if it is missing, which rustup must not do while it adds the wasm target.
    await cargo(["clippy", "--version"]);
    await stages.together({
      "building the designer": () => buildDesigner("release"),
      "linting core and the server": () => lintServer("release", aside),
    });
    await stages.together({
      "building the server": () => cargo(["build", "--release"]),
      "linting the designer, and finding databases and browsers": async () => {
        await lintDesigner(aside);
        ensureDatabases();
        ensureSeaweed();
        ensureTrino();
        await findBothBrowsers();
      },
    });
    const quickly = { RUSTC_WRAPPER: join(root, "scripts/unoptimised-tests") };
    await stages.run("building the Rust tests", () => cargo(["test", "--release", "--no-run"], quickly));
    // Some tests only wait, as for a server that never answers.
    const threads = `--test-threads=${availableParallelism() + 1}`;
    const release = { STARWRIGHT_BINARY: serverBinary("release") };
    await stages.run("running the Rust tests", () =>
      cargo(["test", "--release", "--no-fail-fast", "--", threads], release),
    );
    await stages.run("playing the cases on lakes", () => playOnLakes(release.STARWRIGHT_BINARY));
    await stages.run("running the browser tests", () =>
      run(npmTool("playwright"), ["test", "--config", "e2e"], release),
    );
    await stages.run("checking the package", () => pack(["--check"]));
  } finally {
    stages.report();
  }
}

/** The workspace's default members don't build for the browser, so the designer is the default here. */
async function wasm([command, ...args]: string[]): Promise<void> {
  if (!command) throw new Failure("`./x wasm` needs a cargo command, as in `./x wasm check`");
  const chosen = args.some((arg) => /^(-p|--package|--workspace)/.test(arg));
  const takesPackage = ["build", "check", "clippy", "doc", "fix", "rustc", "tree"].includes(command);
  await wasmCargo([command, ...(takesPackage && !chosen ? ["--package", "starwright-app"] : []), ...args]);
}

const COMMANDS = new Map<string, (args: string[]) => Promise<void> | void>([
  ["run", serveExample],
  ["build", async () => console.log(await build("release"))],
  ["package", pack],
  ["test", test],
  ["cases", playCases],
  ["lint", lint],
  ["fmt", format],
  ["web", web],
  ["e2e", browserTests],
  ["bench", (args) => bench(args, build)],
  ["database", lendDatabase],
  ["fixtures", () => cargo(["test", "--test", "product", "--", "--ignored", "stored::make_fixtures"])],
  ["screenshots", screenshots],
  ["wasm", wasm],
  ["help", () => console.log(HELP)],
]);

try {
  const [name = "help", ...args] = process.argv.slice(2);
  const command = COMMANDS.get(["-h", "--help"].includes(name) ? "help" : name);
  if (!command) throw new Failure(`there is no command \`${name}\`\n\n${HELP}`);
  await command(args);
} catch (error) {
  if (!(error instanceof Failure)) throw error;
  say(error.message);
  process.exitCode = 1;
}
