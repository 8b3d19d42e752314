import { type Benchmark, range } from "./harness.ts";
import { LOCAL_LAKE } from "./storage.ts";
import * as star from "./workload.ts";

const ROUNDS = Number(process.env.ROUNDS ?? 9);

export default (async (bench) => {
  const data = await star.starData(1);
  const [floor, own] = [await star.floor(bench, LOCAL_LAKE), star.starwright(bench, LOCAL_LAKE)];
  const [floors, owns]: [star.Round[], star.Round[]] = [[], []];
  for (const number of range(ROUNDS)) {
    const checked = number === 0 ? star.LOADS : [];
    const [theirs, ours] = [await star.round(floor, data, checked), await star.round(own, data, checked)];
    star.mustAgree("Starwright", ours, theirs);
    floors.push(theirs);
    owns.push(ours);
  }
  return star.overTheFloor(owns, floors, 1.25);
}) satisfies Benchmark;
