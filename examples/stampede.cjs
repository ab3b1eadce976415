// Fifty ordinary cache-aside readers miss one key together. On Redis each computes the report; on
// an aside cache with `wait` (docs/aside.md), one does.
//
//     npm install redis
//     node stampede.cjs redis://127.0.0.1:6380
const { setTimeout: sleep } = require("node:timers/promises");
const { createClient } = require("redis");

let computed = 0;

async function computeReport() {
  computed++;
  await sleep(200);
  return JSON.stringify({ orders: 1234 });
}

async function report(cache) {
  let value = await cache.get("report:today");
  if (value === null) {
    value = await computeReport();
    await cache.set("report:today", value, { EX: 60 });
  }
  return JSON.parse(value);
}

async function main(url) {
  const connect = () => createClient({ url }).connect();
  const readers = await Promise.all(Array.from({ length: 50 }, connect));
  await readers[0].del("report:today");
  const reports = await Promise.all(readers.map(report));
  console.log(`${reports.length} readers, ${computed} computed`);
  await Promise.all(readers.map((reader) => reader.close()));
}

main(process.argv[2]);
