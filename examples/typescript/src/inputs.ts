// What a step reads. Whatever was left out of its task for its size is fetched when the step asks.

import type { MessageInitShape } from "@bufbuild/protobuf";
import type { Client } from "@connectrpc/connect";
import { retry } from "./calls.js";
import type { GetInputRequestSchema, Task, WorkerService } from "./gen/headrace/v1/workers_pb.js";

export class Inputs {
  constructor(
    readonly task: Task,
    /** Aborted when the task is taken away. */
    readonly signal: AbortSignal,
    private readonly scheduler: Client<typeof WorkerService>,
  ) {}

  /** The event's body. */
  body<T>(): Promise<T> {
    return this.read(this.task.event?.body, { executionId: this.task.executionId });
  }

  /** The output of an earlier step. */
  async output<T>(step: string): Promise<T> {
    const output = this.task.outputs.find((output) => output.step === step);
    if (!output) throw new Error(`step ${step} has no output before ${this.task.step}`);
    // An undo step sees the outputs of the execution that ended.
    const executionId = this.task.ending?.executionId ?? this.task.executionId;
    return this.read(output.data, { executionId, task: output.task });
  }

  /** The body of the call that resumed the step. */
  async resumed<T>(): Promise<T> {
    const { executionId, resumed, step } = this.task;
    if (!resumed) throw new Error(`step ${step} was not resumed`);
    return this.read(resumed.data, { executionId, attachment: resumed.number });
  }

  private async read<T>(inline: Uint8Array | undefined, name: MessageInitShape<typeof GetInputRequestSchema>) {
    const { signal } = this;
    const data = inline ?? (await retry(() => this.scheduler.getInput(name, { signal }), signal)).data;
    return JSON.parse(new TextDecoder().decode(data)) as T;
  }
}
