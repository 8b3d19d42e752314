import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { parse } from "yaml";
import { copyPlain } from "./dist.ts";
import { root } from "./paths.ts";
import { inScratch, result } from "./shell.ts";

type Interface = {
  description?: string;
  target?: string;
  sources: Record<string, string>;
  load?: { strategy: string };
};

/** The example's best introduction. */
const FIRST = "fact_sales";

/** The designer for a host that only serves files, with a start page of links to the example's interfaces. */
export async function writeSite(binary: string, designer: string, folder: string): Promise<void> {
  copyPlain(designer, folder);
  const cards = await inScratch((project) => {
    const starwright = (...args: string[]) => result(binary, [...args, "--project", project]);
    starwright("init", "--example");
    // Some interfaces read what others have loaded.
    starwright("run");
    const names = readdirSync(join(project, "interfaces")).map((file) => basename(file, ".yaml"));
    return [...new Set([FIRST, ...names.sort()])].map((name) => {
      const link = starwright("share", name, "--rows", "--site", ".").replace("#", "/#");
      return card(name, link, parse(readFileSync(join(project, "interfaces", `${name}.yaml`), "utf8")));
    });
  });
  const page = readFileSync(join(root, "public/start.html"), "utf8");
  writeFileSync(
    join(folder, "index.html"),
    page.replace("<!-- interfaces -->", () => cards.join("\n")),
  );
}

function card(name: string, link: string, { description = "", target, sources, load }: Interface): string {
  const flow = Object.values(sources).join(", ") + (target ? ` → ${target}` : "");
  const title = `<b>${text(name)} <mark>${text(load?.strategy ?? "step")}</mark></b>`;
  return `<li><a href="${link}">${title}<span>${text(description)}</span><span class="soft">${text(flow)}</span></a></li>`;
}

function text(plain: string): string {
  return plain.replaceAll("&", "&amp;").replaceAll("<", "&lt;");
}
