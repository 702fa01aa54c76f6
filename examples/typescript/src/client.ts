// Delivers the order on standard input, approves it when it pauses, and prints the result.

import { randomUUID } from "node:crypto";
import { buffer } from "node:stream/consumers";
import { createClient } from "@connectrpc/connect";
import { connect, retry } from "./calls.js";
import { ActionKind } from "./gen/headrace/v1/actions_pb.js";
import { ExecutionService } from "./gen/headrace/v1/executions_pb.js";
import { IntakeService } from "./gen/headrace/v1/intake_pb.js";
import { ExecutionStatus } from "./gen/headrace/v1/statuses_pb.js";

const { PAUSED, SUCCEEDED, FAILED, CANCELLED } = ExecutionStatus;
const intake = createClient(IntakeService, connect("INTAKE"));
const executions = createClient(ExecutionService, connect("SCHEDULER"));

/** Waits for a status, and throws if the execution ends without it. */
async function waitFor(id: string, wanted: ExecutionStatus): Promise<Uint8Array> {
  // A wait is answered after about 20 seconds in any case.
  for (;;) {
    const { status, output } = await retry(() => executions.waitExecution({ id, statuses: [wanted] }));
    if (status === wanted) return output;
    if ([SUCCEEDED, FAILED, CANCELLED].includes(status)) {
      throw new Error(`execution ${id} ended ${ExecutionStatus[status]}; see: headrace executions get ${id}`);
    }
  }
}

async function main(): Promise<void> {
  // The key and the request id are made once, so that a repeated call acts once.
  const delivery = { source: "parcels-typescript", body: await buffer(process.stdin), key: randomUUID() };
  const receipt = await retry(() => intake.deliver(delivery));
  const [id] = receipt.executionIds;
  if (!id) throw new Error(receipt.note);
  console.log(`started ${id}`);

  await waitFor(id, PAUSED);
  const action = { kind: ActionKind.RESUME, data: Buffer.from('{"by":"client"}') };
  const approval = { id, action, requestId: randomUUID() };
  await retry(() => executions.applyAction(approval));
  console.log("approved");

  console.log(Buffer.from(await waitFor(id, SUCCEEDED)).toString());
}

main().catch((error) => {
  console.error(String(error));
  process.exitCode = 1;
});
