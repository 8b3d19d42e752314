import { type Benchmark, median, ms, range, settled } from "./harness.ts";

const KEYS = "abcdefghijklmnopqrstu";
const INTERFACE = `target: dw.sales
sources: {o: files.orders, c: files.customers}
joins: [{left: o, right: c, condition: o.customer_id = c.id}]
filters: [o.quantity > 1]
mappings:
  id: o.id
  day: o.day
  amount: o.quantity * o.price
  customer: c.name || '-'
load: {strategy: replace}
`;

type Probe = { keystroke(shown: string): Promise<number>; bare(): Promise<number> };
declare const probe: Probe;

/** Runs in the page. It notes the app's query for the rows, so as to send that same text straight to the worker. */
function install(): void {
  let last: { worker: Worker; data: unknown[] };
  const post = Worker.prototype.postMessage as (message: unknown, transfer?: unknown) => void;
  Worker.prototype.postMessage = function (this: Worker, message: { data?: unknown[] }, transfer?: unknown) {
    if (String(message.data?.[1]).endsWith("LIMIT 100")) last = { worker: this, data: message.data ?? [] };
    post.call(this, message, transfer);
  };
  let pressed = 0;
  addEventListener("keydown", (event) => (pressed = event.timeStamp), true);
  const own: Probe = {
    keystroke: (shown) =>
      new Promise((resolve, reject) => {
        setTimeout(() => reject(new Error(`the preview never showed ${shown}`)), 60_000);
        const observer = new MutationObserver(() => {
          if (!document.querySelector("[data-preview] td:last-child")?.textContent?.endsWith(shown)) return;
          observer.disconnect();
          // A task queued from the frame's callback runs once that frame is painted.
          requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - pressed)));
        });
        observer.observe(document.body, { subtree: true, childList: true, characterData: true });
      }),
    bare: () =>
      new Promise((resolve, reject) => {
        const start = performance.now();
        last.worker.onmessage = ({ data }) => {
          if (data.requestId !== -1) return;
          if (data.type === "QUERY_RESULT") resolve(performance.now() - start);
          else reject(new Error(`the bare query gave ${JSON.stringify(data)}`));
        };
        post.call(last.worker, { messageId: -1, type: "RUN_QUERY", data: last.data.slice(0, 2) });
      }),
  };
  Object.assign(globalThis, { probe: own });
}

export default (async (bench) => {
  const project = bench.project();
  const orders = range(10_000).map((n) => `${n},${n % 1000},2024-03-${10 + (n % 20)},${1 + (n % 7)},${n % 90}.25\n`);
  const customers = range(1000).map((n) => `${n},Customer ${n}\n`);
  project.write("data/orders.csv", `id,customer_id,day,quantity,price\n${orders.join("")}`);
  project.write("data/customers.csv", `id,name\n${customers.join("")}`);
  project.cli("reverse", "files");
  project.write(
    "models/dw/sales.yaml",
    'columns: {id: BIGINT, day: DATE, amount: "DECIMAL(12,2)", customer: VARCHAR}\n',
  );
  project.write("interfaces/sales.yaml", INTERFACE);

  const page = await bench.page();
  await page.addInitScript(install);
  await page.goto(`${await bench.serve(project)}/interfaces/sales?select=target&column=customer`);
  await page.locator(".cm-content").click();
  await page.keyboard.press("End");
  await page.keyboard.press("ArrowLeft");
  const [typed, bare]: [number[], number[]] = [[], []];
  for (const [index, key] of [...KEYS].entries()) {
    await settled(page);
    const shown = `-${KEYS.slice(0, index + 1)}`;
    const pending = await page.evaluateHandle((shown) => ({ time: probe.keystroke(shown) }), shown);
    await page.keyboard.press(key);
    typed.push(await pending.evaluate(({ time }) => time));
    await settled(page);
    bare.push(await page.evaluate(() => probe.bare()));
  }
  const value = median(typed) / (3 * median(bare) + 50);
  const detail = `keystroke ${ms(median(typed))}, bare query ${ms(median(bare))}`;
  return [{ what: "keystroke to rows, over 3 bare queries + 50 ms", value, reach: 1, unit: "×", detail }];
}) satisfies Benchmark;
