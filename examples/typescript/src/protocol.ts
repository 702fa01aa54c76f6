// The worker's side of docs/worker-protocol.md. It knows no step, so it can be copied as it is.

import { randomUUID } from "node:crypto";
import { PassThrough } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import type { MessageInitShape } from "@bufbuild/protobuf";
import type { Client } from "@connectrpc/connect";
import { refused } from "./calls.js";
import type * as pb from "./gen/headrace/v1/workers_pb.js";
import { Inputs } from "./inputs.js";

export type Report = Pick<MessageInitShape<typeof pb.ReportSchema>, "result" | "delay">;
/** A step that throws is retried. One that blocks the event loop stops the heartbeats too. */
export type Step = (inputs: Inputs) => Promise<Report>;
export type Served = { offer: MessageInitShape<typeof pb.OfferSchema>; steps: Record<string, Step> };

/** A task, from its arrival until it is acknowledged or revoked. It outlasts any one stream. */
type Held = { stop: AbortController; heartbeats: NodeJS.Timeout; report?: Report };

export class Worker {
  private readonly name = `typescript-${randomUUID()}`;
  private readonly held = new Map<string, Held>();
  private outbox?: PassThrough;
  private welcome?: pb.Welcome;
  private draining = false;

  constructor(
    private readonly scheduler: Client<typeof pb.WorkerService>,
    private readonly concurrency: number,
    private readonly served: Served[],
  ) {}

  /** Keeps a stream open. Rejects if the scheduler refuses the worker before ever welcoming it. */
  async run(): Promise<never> {
    for (;;) {
      try {
        await this.converse();
      } catch (error) {
        if (!this.welcome && refused(error)) throw error;
        console.log(`no stream: ${error}`);
      }
      await sleep(100 + Math.random() * 400);
    }
  }

  /** Takes no more tasks, and resolves once the reports of the others are stored. */
  async drain(): Promise<void> {
    this.draining = true;
    this.send({ draining: true });
    console.log("draining");
    // Tasks that were already on their way arrive meanwhile, and are handed back.
    do await sleep(500);
    while (this.held.size);
  }

  private async converse(): Promise<void> {
    const outbox = (this.outbox = new PassThrough({ objectMode: true }));
    const hello = {
      worker: this.name,
      concurrency: this.concurrency,
      offers: this.served.map(({ offer }) => offer),
      reconnecting: this.welcome !== undefined,
      held: [...this.held.keys()],
    };
    this.send({ hello, draining: this.draining });
    for (const token of this.held.keys()) this.tell(token);
    try {
      for await (const message of this.scheduler.work(outbox)) this.receive(message);
    } finally {
      this.outbox = undefined;
      outbox.end();
    }
  }

  private receive({ welcome, tasks, acknowledged, revoked }: pb.WorkResponse): void {
    if (welcome) {
      this.welcome = welcome;
      console.log(`connected as ${this.name}`);
      for (const warning of welcome.warnings) console.warn(warning);
    }
    for (const task of tasks) void this.accept(task);
    for (const token of [...acknowledged, ...revoked]) {
      const held = this.held.get(token);
      this.held.delete(token);
      clearInterval(held?.heartbeats);
      held?.stop.abort();
    }
  }

  private async accept(task: pb.Task): Promise<void> {
    const heartbeats = setInterval(() => this.tell(task.token), Number(task.leaseMs) / 3);
    const held: Held = { stop: new AbortController(), heartbeats };
    this.held.set(task.token, held);
    held.report = this.draining
      ? { result: { case: "handedBack", value: true } }
      : await this.attempt(task, held.stop.signal);
    clearInterval(heartbeats);
    this.tell(task.token);
  }

  private async attempt(task: pb.Task, signal: AbortSignal): Promise<Report> {
    if (task.repeat) this.tell(task.token);
    try {
      const step = this.served.find(({ offer }) => offer.deployment === task.deployment)?.steps[task.step];
      if (!step) throw new Error(`this worker offers step ${task.step} and has no code for it`);
      return this.sendable(await step(new Inputs(task, signal, this.scheduler)));
    } catch (thrown) {
      const { name, message, stack } = thrown instanceof Error ? thrown : new Error(String(thrown));
      const value = { type: name, message: message.slice(0, 4000), traceback: stack?.slice(0, 16000) };
      return { result: { case: "error", value } };
    }
  }

  /** A report that ends its stream would be sent again, and end every later one. */
  private sendable(report: Report): Report {
    const { result } = report;
    if (!result?.case) throw new Error("the step gave no result");
    const limit = this.welcome!.outputLimit;
    const data = result.case === "rerun" ? result.value.state : result.value;
    if (!(data instanceof Uint8Array) || data.length <= limit) return report;
    const message = `the step gave ${data.length} bytes, and the limit is ${limit}; store them elsewhere`;
    return { result: { case: "terminalError", value: { type: "LimitExceeded", message } } };
  }

  /** Sends a held task's report, or a heartbeat if it has none yet. */
  private tell(token: string): void {
    const held = this.held.get(token);
    if (held) this.send(held.report ? { reports: [{ token, ...held.report }] } : { heartbeats: [token] });
  }

  /** With no stream the message is dropped, since the next stream is told everything again. */
  private send(message: MessageInitShape<typeof pb.WorkRequestSchema>): void {
    this.outbox?.write(message);
  }
}
