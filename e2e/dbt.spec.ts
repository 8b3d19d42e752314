import { cpSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { root } from "../scripts/paths.ts";
import { printed, tool } from "./bench/tools.ts";
import { expect, test } from "./support/index.ts";

const ROWS = `import duckdb, sys
for row in duckdb.connect("db/library.duckdb").execute(sys.argv[1]).fetchall(): print(*row)`;

// Installing dbt may be most of this. No page is opened.
test.setTimeout(600_000);
test.use({ baseURL: undefined });

test("an imported dbt project loads the tables that dbt builds, also after its data has changed", async ({
  project,
}) => {
  const [dbt, folder] = [await tool("dbt"), join(dirname(project.dir), "library")];
  const inDbt = (sql: string) => printed([join(dirname(dbt), "python"), "-c", ROWS, sql], folder);
  const compare = () => {
    expect(project.cli("run")).toMatchObject({ status: 0 });
    for (const table of ["member_balances", "loans", "first_seen", "towns", "by_member", "statuses"]) {
      const sql = `select md5(t::varchar) as digest, replace(t::varchar, ',', ';') as fields from main.${table} t order by all`;
      const rows = project.query(sql).map((line) => line.replace(",", " "));
      expect(rows.slice(1), table).toEqual(inDbt(sql).split("\n"));
    }
  };
  cpSync(join(root, "e2e/dbt"), folder, { recursive: true });
  mkdirSync(join(folder, "db"));
  inDbt(`create schema desk; create table desk.loans as
    from (values (1, 'A', 'open', 115), (2, 'A', 'open', 200), (3, 'B', 'returned', 0)) v(id, member, status, fee)`);
  printed([dbt, "build"], folder);
  printed([dbt, "compile", "--full-refresh", "--vars", "with_running: true"], folder);

  const { status, stdout, stderr } = project.cli("import", "dbt", folder);
  expect(status, stderr).toBe(0);
  expect(stdout).toContain("7 interfaces with their targets, 4 reusable steps, 2 sources and 6 tests");
  expect(stdout).toMatch(/reads its own target.*\n {4}model running\n/);
  expect(stdout).toMatch(/reads the model running.*\n {4}model after_running\n/);
  expect(stdout).toMatch(/`post-hook`.*\n {4}model balances\n/);
  expect(stdout).toMatch(/tests a reusable step.*\n {4}test unique_stg_loans_id\n/);
  expect(stdout).toMatch(/that dbt last ran.*\n {4}model known_statuses\n {4}model statuses\n/);
  expect(stdout).toMatch(/doesn't tell its rows apart.*\n {4}model by_member\n/);
  for (const [file, texts] of Object.entries({
    "interfaces/stg_loans.yaml": ["-- Fees arrive in cents.", "desk.loans"],
    "interfaces/loans.yaml": ["strategy: merge"],
    "interfaces/first_seen.yaml": ["strategy: append"],
    "interfaces/member_history.yaml": ["strategy: dimension"],
    "models/main/member_balances.yaml": ["What each member has out.", "The number on the card.", "primary_key"],
    "models/main/loans.yaml": ["status IN ('open', 'returned')", "to: main.member_balances"],
  })) {
    for (const text of texts) expect(project.read(file)).toContain(text);
  }
  compare();

  inDbt("update desk.loans set status = 'returned' where id = 1; insert into desk.loans values (4, 'C', 'open', 50)");
  const members = join(folder, "seeds/members.csv");
  writeFileSync(members, readFileSync(members, "utf8").replace("Paris,2024-01-01", "Nice,2024-03-01"));
  printed([dbt, "build"], folder);
  compare();

  const later = project.cli("import", "dbt", folder, "--replace", "--rehearse");
  expect(later.stdout, later.stderr).toMatch(/compiled it for a later run.*\n {4}model by_member\n/);

  inDbt("insert into desk.loans values (5, 'C', 'lost', 0)");
  expect(project.cli("run", "loans")).toMatchObject({ status: 1 });
  expect(project.cli("rejects", "loans").stdout).toContain("known_status");
});
