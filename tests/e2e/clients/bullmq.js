// Runs jobs, a retried one and a delayed one among them, and prints what they returned.
import { Queue, QueueEvents, Worker } from "bullmq";

const connection = { host: "127.0.0.1", port: Number(process.argv[2]) };
const name = "{squares}";
const queue = new Queue(name, { connection });
queue.setMaxListeners(0);
const events = new QueueEvents(name, { connection });
events.setMaxListeners(0);
const square = async (job) => {
  if (job.data.n === 3 && job.attemptsMade === 0) throw new Error("once");
  return job.data.n ** 2;
};
const worker = new Worker(name, square, { connection, concurrency: 4 });
await Promise.all([events.waitUntilReady(), worker.waitUntilReady()]);

const jobs = await queue.addBulk(
  Array.from({ length: 50 }, (_, n) => ({
    name: "square",
    data: { n },
    opts: { attempts: 2, delay: n === 7 ? 100 : 0 },
  })),
);
const results = await Promise.all(jobs.map((job) => job.waitUntilFinished(events)));
console.log(JSON.stringify({ results, workers: await queue.getWorkersCount() }));
await Promise.all([worker.close(), events.close(), queue.close()]);
