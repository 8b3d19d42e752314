import { COLUMNS, startsChain } from "./chains.ts";
import { type Bench, type Benchmark, type Figure, median, ms, range, timed } from "./harness.ts";

const TIMES = 3;

type Fields = Record<string, string | number>;

/** ODI's flat list of rows. */
class Export {
  private readonly objects: string[] = [];

  /** Gives its id, which the field `I<kind>` holds. */
  add(kind: string, fields: Fields): number {
    const id = this.objects.length + 1;
    const all = Object.entries({ [kind === "TxtHeader" ? "ITxt" : `I${kind}`]: id, ...fields });
    const lines = all.map(
      ([name, value]) => `<Field name="${name}" type="java.lang.String"><![CDATA[${value}]]></Field>`,
    );
    this.objects.push(`<Object class="com.sunopsis.dwg.dbobj.Snp${kind}">\n${lines.join("\n")}\n</Object>\n`);
    return id;
  }

  model(name: string, technology: string): number {
    const IMod = this.objects.length + 1;
    return this.add("Model", { IMod, ModName: name, CodMod: name, TechIntName: technology });
  }

  table(IMod: number, TableName: string): number {
    const ITable = this.add("Table", { IMod, TableName });
    for (const [Pos, ColName] of COLUMNS.entries())
      this.add("Col", { ITable, ColName, Pos, SourceDt: "NUMBER", Longc: 12, Scalec: 0 });
    return ITable;
  }

  toString(): string {
    return `<?xml version="1.0" encoding="ISO-8859-1"?>\n<SunopsisExport>\n${this.objects.join("")}</SunopsisExport>\n`;
  }
}

type Load = { name: string; sources: [number, number]; target: number; expression: (column: string) => string };

const [JOIN, FILTER] = ["A.c0 = B.c0", "A.c1 > 0"];

/** Each gives the fields by which a package's step runs it. */
const WRITERS = {
  "11g"(to: Export, { name, sources, target, expression }: Load): Fields {
    const text = (Txt: string) => to.add("TxtHeader", { Txt });
    const IPop = to.add("Pop", { PopName: name, ITable: target });
    const IDataSet = to.add("DataSet", { IPop });
    const source = (SrcTabAlias: string, ITable: number) => to.add("SourceTab", { IDataSet, SrcTabAlias, ITable });
    const [ITable1, ITable2] = [source("A", sources[0]), source("B", sources[1])];
    to.add("PopClause", { IDataSet, ClauseType: 1, ITable1, ITable2, ITxtSql: text(JOIN) });
    to.add("PopClause", { IDataSet, ClauseType: 3, ITxtSql: text(FILTER) });
    for (const ColName of COLUMNS) {
      const IPopCol = to.add("PopCol", { IPop, ColName });
      to.add("PopMapping", { IPopCol, IDataSet, ITxtMap: text(expression(ColName)) });
    }
    return { StepType: "F", IPop };
  },

  "12c"(to: Export, { name, sources, target, expression }: Load): Fields {
    const IMapping = to.add("Mapping", { Name: name });
    const component = (TypeName: string, Name: string, inputs: number[], own: number | string) => {
      const table: Fields = typeof own === "number" ? { IMapRef: to.add("MapRef", { IRefId: own }) } : {};
      const id = to.add("MapComp", { IOwnerMapping: IMapping, TypeName, Name, ...table });
      const port = (Direction: string) => to.add("MapCp", { IOwnerMapComp: id, Direction });
      for (const IStartMapCp of inputs) to.add("MapConn", { IStartMapCp, IEndMapCp: port("I") });
      if (typeof own === "string") {
        const IOwnerMapProp = to.add("MapProp", { IMapComp: id, Name: `${TypeName}_CONDITION` });
        to.add("MapExpr", { IOwnerMapProp, Txt: own });
      }
      return port("O");
    };
    const sides = [component("DATASTORE", "A", [], sources[0]), component("DATASTORE", "B", [], sources[1])];
    const filtered = component("FILTER", "F", [component("JOIN", "J", sides, JOIN)], FILTER);
    const IOwnerMapCp = component("DATASTORE", "T", [filtered], target);
    for (const Name of COLUMNS)
      to.add("MapExpr", { IOwnerMapAttr: to.add("MapAttr", { IOwnerMapCp, Name }), Txt: expression(Name) });
    return { StepType: "M", IMapping };
  },
};

type Version = keyof typeof WRITERS;

/** Mappings in chains of five, each with a join to a source of its own, and one package that runs them all. */
function exported(version: Version, mappings: number): string {
  const to = new Export();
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
