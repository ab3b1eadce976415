// Prints, as JSON, what ioredis gets from the node whose URL is the argument.
import Redis from "ioredis";

const client = new Redis(process.argv[2]);
client.on("error", (error) => {
  throw error;
});
const keys = Array.from({ length: 500 }, (_, n) => `name:${n + 1}`);
const seen = {
  get: await client.get("name:1"),
  mget: await client.mget("name:2", "name:5000"),
  hgetall: await client.hgetall("product:3"),
  transaction: (await client.multi().del("name:1").get("name:1").exec()).map((pair) => pair[1]),
  concurrent: await Promise.all(keys.map((key) => client.get(key))),
  error: await client.get("name:x").catch((error) => error.message),
};
await client.quit();
console.log(JSON.stringify(seen));
