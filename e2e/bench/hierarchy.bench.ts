import { type Bench, type Benchmark, ms, range, timed } from "./harness.ts";

const MEMBERS = 1_000_000;
const LEVELS = 20;

/** The first load of a tree with one root and equally wide levels below it, children before parents. */
function loading(bench: Bench, members: number): number {
  const [project, width] = [bench.project(), Math.ceil((members - 1) / (LEVELS - 1))];
  const parent = (n: number) => {
    const level = Math.floor((n - 1) / width);
    return n === 0 ? "" : `m${level === 0 ? 0 : 1 + (level - 1) * width + ((n * 7919) % Math.ceil(width / 2))}`;
  };
  const lines = range(members).map((n) => `m${n},${parent(n)},${n % 7 === 0 ? "-" : "+"}\n`);
  project.write("data/members.csv", `member,parent,sign\n${lines.reverse().join("")}`);
  project.write("models/files/members.yaml", "columns: {member: VARCHAR, parent: VARCHAR, sign: VARCHAR}\n");
  project.write(
    "models/dw/tree.yaml",
    `columns:
  id: {type: BIGINT, role: surrogate_key}
  member: {type: VARCHAR, role: natural_key}
  parent: {type: VARCHAR, role: parent}
  sign: {type: VARCHAR, role: operator}
  level: {type: INTEGER, role: level}
  path: {type: VARCHAR, role: path}
  leaf: {type: BOOLEAN, role: leaf}
  place: {type: INTEGER, role: position}
`,
  );
  project.write(
    "interfaces/tree.yaml",
    `target: dw.tree
sources: {m: files.members}
mappings: {member: m.member, parent: m.parent, sign: m.sign}
load: {strategy: hierarchy}
`,
  );
  const time = timed(() => project.cli("run"));
  const [, loaded] = project.query("select count(level), max(level) from dw.tree");
  if (loaded !== `${members},${LEVELS}`) throw new Error(`the members and levels loaded are ${loaded}`);
  return time;
}

export default ((bench) => {
  const [few, many] = [loading(bench, MEMBERS / 10), loading(bench, MEMBERS)];
  const detail = `${ms(many)} and ${ms(few)}`;
  return [{ what: "1,000,000 members, over 100,000", value: many / few, reach: 15, unit: "×", detail }];
}) satisfies Benchmark;
