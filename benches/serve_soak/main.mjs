// Soaks `locus serve` inside the testbed, and prints its figures. Usage: node main.mjs LOCUS ZONE MINUTES LOAD
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, readdirSync } from "node:fs";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

import { CallFailed, Load } from "./load.mjs";
import { Replicas } from "./replicas.mjs";

const TICKS_PER_SECOND = 10;
const REPLICA_SECONDS = 5;

const [locus, zone, minutes, share] = process.argv.slice(2);

function startServer() {
  const options = ["--listen", "127.0.0.1:0", "--allow", "127.0.0.0/8", "--log-calls"];
  const store = ["--store", `${process.env.TESTBED}/store`];
  const server = spawn(locus, ["serve", ...options, ...store], { stdio: ["ignore", "ignore", "pipe"] });
  return new Promise((resolve, reject) => {
    server.on("exit", () => reject(new Error("the server did not start")));
    createInterface(server.stderr).on("line", (line) => {
      const [, origin] = line.match(/listening on (\S+)/) ?? [];
      if (origin) resolve({ server, origin });
      else console.error(line);
    });
  });
}

function sample(pid) {
  const [, kilobytes] = readFileSync(`/proc/${pid}/status`, "utf8").match(/VmRSS:\s+(\d+)/);
  return { rss_mb: kilobytes / 1024, descriptors: readdirSync(`/proc/${pid}/fd`).length };
}

const replicas = new Replicas(zone);
for (let count = 0; count < 3; count++) await replicas.add();
const { server, origin } = await startServer();
const load = new Load(origin, zone);
await load.openLastingSessions(20);

const running = new Set();
function begin(action) {
  const done = action()
    .catch((error) => {
      if (!(error instanceof CallFailed)) throw error;
    })
    .finally(() => running.delete(done));
  running.add(done);
}

const samples = [];
const start = performance.now();
for (let tick = 1; tick <= minutes * 60 * TICKS_PER_SECOND; tick++) {
  for (const [action, rate] of load.perSecond) {
    const dueBy = (tick) => Math.floor((tick * rate * share) / TICKS_PER_SECOND);
    for (let count = dueBy(tick - 1); count < dueBy(tick); count++) begin(action);
  }
  if (tick % (REPLICA_SECONDS * TICKS_PER_SECOND) === 0) {
    begin(async () => {
      // At any point of a tick, so that some deaths meet calls in flight.
      await sleep((Math.random() * 1000) / TICKS_PER_SECOND);
      replicas.killOldest();
      await replicas.add();
    });
  }
  await sleep(Math.max(0, start + (tick * 1000) / TICKS_PER_SECOND - performance.now()));
  if (tick % TICKS_PER_SECOND === 0) samples.push(sample(server.pid));
}
await Promise.all(running);

server.kill();
const [status] = await once(server, "exit");
for (const error of load.safe.errors) console.error(`A safe call failed: ${error}`);
for (const error of load.unsafe.errors) console.error(`Another call failed: ${error}`);
const counts = ({ calls, failed }) => ({ calls, failed });
const figures = { safe: counts(load.safe), unsafe: counts(load.unsafe), replicas: replicas.started, samples };
process.stdout.write(JSON.stringify(figures), () => process.exit(status ?? 1));
