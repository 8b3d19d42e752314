import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { type Benchmark, type Figure, ms } from "./harness.ts";
import * as star from "./workload.ts";

export default (async (bench) => {
  const [data, confined] = [await star.starData(10), star.starwright(bench)];
  appendFileSync(join(confined.folder, "starwright.yaml"), "memory_limit: 1 GB\n");
  const round = (loader: star.Loader) => star.round(loader, data, ["unchanged"]);
  const [floor, own, spilt] = [
    await round(await star.floor(bench)),
    await round(star.starwright(bench)),
    await round(confined),
  ];
  star.mustAgree("Starwright", own, floor);
  star.mustAgree("Starwright within 1 GB", spilt, floor);
  const within = (load: star.Load): Figure => {
    const detail = `${ms(spilt[load].ms)}, with a peak of ${spilt[load].peakMb.toFixed(0)} MB`;
    return { what: `${load} load within 1 GB, over no limit`, value: spilt[load].ms / own[load].ms, unit: "×", detail };
  };
  return [...star.overTheFloor([own], [floor]), within("initial"), within("incremental")];
}) satisfies Benchmark;
