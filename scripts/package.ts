import { copyFileSync, cpSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { licences } from "./licences.ts";
import { designerFolder, dist, root } from "./paths.ts";
import { CARGO_ENV } from "./rust.ts";
import { Failure, inScratch, npmTool, result, run, say } from "./shell.ts";
import { writeSite } from "./site.ts";

export type Package = { site: string; archive: string };

const LICENCES = "THIRD-PARTY-LICENSES.txt";
const DOCUMENTS = ["CHANGELOG.md", "LICENSE", "README.md", "docs"];

export async function makePackage(binary: string): Promise<Package> {
  say("packing");
  const release = result(binary, ["--version"]).replace(" ", "-");
  const { folder: duckdb, platform } = linkedDuckDb();
  const notices = await licences(duckdb);

  const site = join(dist, `${release}-site`);
  rmSync(site, { recursive: true, force: true });
  await writeSite(binary, designerFolder("release"), site);
  copyFileSync(join(root, "LICENSE"), join(site, "LICENSE"));
  writeFileSync(join(site, LICENCES), notices.site);

  const name = `${release}-${platform}`;
  const archive = join(dist, `${name}.tar.gz`);
  await inScratch(async (scratch) => {
    const folder = join(scratch, name);
    cpSync(duckdb, join(folder, "lib"), { recursive: true, filter: (path) => !basename(path).startsWith("download-") });
    for (const document of DOCUMENTS) cpSync(join(root, document), join(folder, document), { recursive: true });
    writeFileSync(join(folder, LICENCES), notices.binary);
    writeFileSync(join(folder, "starwright"), withoutSearchPath(readFileSync(binary), duckdb), { mode: 0o755 });
    // The variable keeps macOS's extended attributes out.
    await run("tar", ["-czf", `${archive}.partial`, "-C", scratch, name], { COPYFILE_DISABLE: "1" });
    renameSync(`${archive}.partial`, archive);
  });
  return { site, archive };
}

/** Where server/build.rs put DuckDB's library, as Cargo reports of the build that is done, and the platform's name. */
function linkedDuckDb(): { folder: string; platform: string } {
  const messages = result("cargo", ["build", "--release", "--message-format=json"], CARGO_ENV).split("\n");
  const paths: string[] = messages.flatMap((line) => JSON.parse(line).linked_paths ?? []);
  const [, folder, platform] =
    paths.map((path) => path.match(/^native=(.*duckdb-[^/]*-(\w+-\w+))$/)).find(Boolean) ?? [];
  if (!folder || !platform) throw new Failure("Cargo did not say where DuckDB's library is");
  return { folder, platform };
}

/**
 * Linux would look for every library in the builder's folder, which on another machine may be anyone's. So this ends
 * the search path before it, as CMake does when it installs. macOS stops at the library that it finds beside the binary.
 */
function withoutSearchPath(binary: Buffer, folder: string): Buffer {
  if (process.platform !== "linux") return binary;
  const at = binary.indexOf(`:${folder}\0`);
  if (at < 0) throw new Failure(`the binary has no search path that ends with ${folder}`);
  return binary.fill(0, at, at + 1);
}

/** Unpacks it outside the checkout, and runs e2e/package on it with an empty environment. */
export function checkPackage({ site, archive }: Package): Promise<void> {
  return inScratch(async (scratch) => {
    const place = join(scratch, "my tools é");
    mkdirSync(place);
    await run("tar", ["-xzf", archive, "-C", place]);
    const [folder, launcher] = [join(place, readdirSync(place)[0] ?? ""), join(scratch, "starwright")];
    writeFileSync(launcher, `#!/bin/sh\ncd / && exec env -i "$STARWRIGHT_PACKAGE/starwright" "$@"\n`, { mode: 0o755 });
    const env = { STARWRIGHT_BINARY: launcher, STARWRIGHT_PACKAGE: folder, STARWRIGHT_SITE: site };
    await run(npmTool("playwright"), ["test", "--config", "e2e/package"], env);
  });
}
