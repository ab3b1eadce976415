// Reading through Seawall: nil means that there is no row, and every failure is an error.
//
//     seawall demo &
//     npm install redis
//     node read_through.cjs redis://127.0.0.1:6380 42 999999999 abc
const { createClient } = require("redis");

// What a web handler would answer. It never falls back on the database, which is guarded.
async function describe(cache, id) {
  try {
    const row = await cache.get(`product:${id}`);
    return row === null ? "404 no such product" : `200 ${JSON.parse(row).name}`;
  } catch (error) {
    if (error.message.startsWith("INVALIDKEY")) return "400 not a product id";
    if (/^(OVERLOADED|UNAVAILABLE)/.test(error.message)) return "503 try again later";
    throw error;
  }
}

async function main(url, ...ids) {
  const cache = await createClient({ url }).connect();
  // These leave as one pipeline, so their misses share a query.
  for (const line of await Promise.all(ids.map((id) => describe(cache, id)))) console.log(line);
  await cache.close();
}

main(...process.argv.slice(2));
