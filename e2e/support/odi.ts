/** Writes exports as Oracle Data Integrator does. */

export type Fields = Record<string, string | number>;

/** ODI's flat list of rows. */
export class Export {
  private readonly objects: string[] = [];

  /** Every table has these columns, which hold whole numbers. */
  constructor(readonly columns: string[]) {}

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

  table(IMod: number, TableName: string, more: Fields = {}): number {
    const ITable = this.add("Table", { IMod, TableName, ...more });
    for (const [Pos, ColName] of this.columns.entries())
      this.add("Col", { ITable, ColName, Pos, SourceDt: "NUMBER", Longc: 12, Scalec: 0 });
    return ITable;
  }

  toString(): string {
    return `<?xml version="1.0" encoding="ISO-8859-1"?>\n<SunopsisExport>\n${this.objects.join("")}</SunopsisExport>\n`;
  }
}

export type Load = { name: string; sources: [number, number]; target: number; expression: (column: string) => string };

const [JOIN, FILTER] = ["A.c0 = B.c0", "A.c1 > 0"];

/** Each gives the fields by which a package's step runs it. */
export const WRITERS = {
  "11g"(to: Export, { name, sources, target, expression }: Load): Fields {
    const text = (Txt: string) => to.add("TxtHeader", { Txt });
    const IPop = to.add("Pop", { PopName: name, ITable: target });
    const IDataSet = to.add("DataSet", { IPop });
    const source = (SrcTabAlias: string, ITable: number) => to.add("SourceTab", { IDataSet, SrcTabAlias, ITable });
    const [ITable1, ITable2] = [source("A", sources[0]), source("B", sources[1])];
    to.add("PopClause", { IDataSet, ClauseType: 1, ITable1, ITable2, ITxtSql: text(JOIN) });
    to.add("PopClause", { IDataSet, ClauseType: 3, ITxtSql: text(FILTER) });
    for (const ColName of to.columns) {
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
    for (const Name of to.columns)
      to.add("MapExpr", { IOwnerMapAttr: to.add("MapAttr", { IOwnerMapCp, Name }), Txt: expression(Name) });
    return { StepType: "M", IMapping };
  },
};
