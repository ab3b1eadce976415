// Prints, as JSON, what node-redis gets from the node whose URL is the argument.
import { createClient } from "redis";

const client = await createClient({ url: process.argv[2] }).connect();
const keys = Array.from({ length: 500 }, (_, n) => `name:${n + 1}`);
const seen = {
  get: await client.get("name:1"),
  mget: await client.mGet(["name:2", "name:5000"]),
  hgetall: await client.hGetAll("product:3"),
  transaction: await client.multi().del("name:1").get("name:1").exec(),
  concurrent: await Promise.all(keys.map((key) => client.get(key))),
  error: await client.get("name:x").catch((error) => error.message),
};
await client.close();
console.log(JSON.stringify(seen));
