import { Export, type Fields, type Load, WRITERS } from "../support/odi.ts";
import { COLUMNS, startsChain } from "./chains.ts";
import { type Bench, type Benchmark, type Figure, median, ms, range, timed } from "./harness.ts";

const TIMES = 3;

type Version = keyof typeof WRITERS;

/** Mappings in chains of five, each with a join to a source of its own, and one package that runs them all. */
function exported(version: Version, mappings: number): string {
  const to = new Export(COLUMNS);
  const [crm, dwh] = [to.model("CRM", "ORACLE"), to.model("DWH", "ORACLE")];
  const IPackage = to.add("Package", { PackName: "All" });
  const steps: Fields[] = [];
  let before = 0;
  for (const n of range(mappings)) {
    const [own, target] = [to.table(crm, `SOURCE_${n}`), to.table(dwh, `TABLE_${n}`)];
    // No two mappings have the same expression, so no answer about a type serves twice.
    const expression = (column: string) => `NVL(A.${column}, ${n}) + DECODE(B.${column}, 0, 1, 2)`;
    const sources: Load["sources"] = [startsChain(n) ? own : before, own];
    steps.push(WRITERS[version](to, { name: `LOAD_${n}`, sources, target, expression }));
    before = target;
  }
  let next: Fields = {};
  for (const [Nno, step] of [...steps.entries()].reverse())
    next = { OkNextStep: to.add("Step", { IPackage, Nno, ...step, ...next }) };
  return to.toString();
}

/** Into an empty project, and then once more. */
function importing(bench: Bench, version: Version, mappings: number): [number, number] {
  const xml = exported(version, mappings);
  const rounds = range(TIMES).map(() => {
    const project = bench.project();
    project.write("export.xml", xml);
    const time = () => timed(() => project.cli("import", "odi", project.path("export.xml")));
    const times = { first: time(), again: time() };
    const summary = project.read("odi-import.txt").split("\n")[0];
    if (!summary?.endsWith(`: ${mappings.toLocaleString("en")} ready to run.`)) throw new Error(summary);
    return times;
  });
  return [median(rounds.map((it) => it.first)), median(rounds.map((it) => it.again))];
}

function figure(what: string, few: number, many: number): Figure {
  return { what, value: many / few, reach: 12, unit: "×", detail: `1,000 in ${ms(many)}, 100 in ${ms(few)}` };
}

export default ((bench) =>
  (["11g", "12c"] as const).flatMap((version) => {
    const [few, many] = [importing(bench, version, 100), importing(bench, version, 1000)];
    return [
      figure(`importing 1,000 mappings of ${version}, over 100`, few[0], many[0]),
      figure("the same, a second time", few[1], many[1]),
    ];
  })) satisfies Benchmark;
