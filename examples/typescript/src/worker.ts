// A worker that defines one workflow, and runs one step of another that Python defines.

import { createHash } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { durationFromMs } from "@bufbuild/protobuf/wkt";
import { createClient } from "@connectrpc/connect";
import { connect } from "./calls.js";
import { WorkerService } from "./gen/headrace/v1/workers_pb.js";
import type { Inputs } from "./inputs.js";
import { type Report, type Served, Worker } from "./protocol.js";

type Order = { items: string[]; seconds?: number };

function output(value: unknown): Report {
  return { result: { case: "output", value: Buffer.from(JSON.stringify(value ?? null)) } };
}

/** Stands for a call to a service that is down at first. */
async function reserve(inputs: Inputs): Promise<Report> {
  if (inputs.task.attempt === 1) throw new Error("the warehouse did not answer");
  return output((await inputs.body<Order>()).items);
}

/** Is entered twice. A real one would send task.resumeUrl to someone before it pauses. */
async function approve(inputs: Inputs): Promise<Report> {
  const expiresIn = durationFromMs(3_600_000);
  if (!inputs.task.resumed) return { result: { case: "pause", value: { expiresIn } } };
  return output((await inputs.resumed<{ by: string }>()).by);
}

/** Stands for slow work, which stops if the task is taken away. */
async function pack(inputs: Inputs): Promise<Report> {
  const { task, signal } = inputs;
  const { seconds = 0 } = await inputs.body<Order>();
  const items = await inputs.output<string[]>("reserve");
  const approver = await inputs.output<string>("approve");
  console.log(`packing ${task.executionId}`);
  try {
    await sleep(seconds * 1000, undefined, { signal });
  } finally {
    console.log(`${signal.aborted ? "stopped" : "packed"} ${task.executionId}`);
  }
  return output({ approved_by: approver, packed: items.length });
}

async function checksum(inputs: Inputs): Promise<Report> {
  const text = await inputs.output<string>("write");
  return output(createHash("sha256").update(text).digest("hex"));
}

const steps = [
  { name: "reserve", retry: { attempts: 3, delay: durationFromMs(200) } },
  { name: "approve" },
  { name: "pack" },
];
const parcels: Served = {
  offer: {
    deployment: "parcels-typescript",
    workflow: { nodes: steps.map((value) => ({ kind: { case: "step", value } })) },
  },
  steps: { reserve, approve, pack },
};
// examples/labels.py defines this one.
const labels: Served = { offer: { deployment: "labels", steps: ["checksum"] }, steps: { checksum } };

const worker = new Worker(createClient(WorkerService, connect("SCHEDULER")), 10, [parcels, labels]);
// Once only, so that the same signal again ends the process at once.
for (const signal of ["SIGTERM", "SIGINT"]) process.once(signal, () => worker.drain().then(() => process.exit(0)));
worker.run().catch((error) => {
  console.error(String(error));
  process.exit(1);
});
