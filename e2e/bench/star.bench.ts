import { type Benchmark, type Figure, ms, range } from "./harness.ts";
import * as star from "./workload.ts";

const ROUNDS = 9;
const LEADS = { initial: 2, incremental: 3, unchanged: 10 };

export default (async (bench) => {
  const data = await star.starData(1);
  const entrant = (name: string, loader: star.Loader) => ({ name, loader, rounds: [] as star.Round[] });
  const [floor, own] = [entrant("the floor", await star.floor(bench)), entrant("Starwright", star.starwright(bench))];
  const peers = [entrant("dbt", await star.dbt(bench)), entrant("SQLMesh", await star.sqlmesh(bench))];
  // They take turns, so that a busy minute costs them all alike.
  for (const number of range(ROUNDS)) {
    for (const { name, loader, rounds } of [floor, own, ...peers]) {
      const round = await star.round(loader, data, number === 0 ? star.LOADS : []);
      rounds.push(round);
      star.mustAgree(name, round, floor.rounds.at(-1) ?? round);
    }
  }
  const lead = (load: star.Load): Figure => {
    const time = ({ rounds }: typeof own) => star.typical(rounds, load, "ms");
    const detail = [own, ...peers].map((it) => `${it.name} ${ms(time(it))}`).join(", ");
    const value = Math.min(...peers.map(time)) / time(own);
    return {
      what: `${load}, the faster peer over Starwright`,
      value,
      reach: LEADS[load],
      isLeast: true,
      unit: "×",
      detail,
    };
  };
  return [...star.overTheFloor(own.rounds, floor.rounds), ...star.LOADS.map(lead)];
}) satisfies Benchmark;
