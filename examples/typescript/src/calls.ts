// Connects to Headrace, and repeats calls while it is away.

import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { Code, ConnectError, type Transport } from "@connectrpc/connect";
import { createGrpcTransport } from "@connectrpc/connect-node";

const { env } = process;

/** Reads the same variables as the Python SDK. */
export function connect(service: "INTAKE" | "SCHEDULER"): Transport {
  const address = env[`HEADRACE_${service}_ADDRESS`] || env.HEADRACE_ADDRESS || "127.0.0.1:7440";
  const secure = env.HEADRACE_TLS === "true" || env.HEADRACE_TLS_CA;
  return createGrpcTransport({
    baseUrl: `${secure ? "https" : "http"}://${address}`,
    nodeOptions: env.HEADRACE_TLS_CA ? { ca: readFileSync(env.HEADRACE_TLS_CA) } : {},
    // Without pings, a connection that died silently would hang its calls.
    pingIntervalMs: 10_000,
    pingTimeoutMs: 10_000,
    interceptors: [
      (next) => (request) => {
        if (env.HEADRACE_TOKEN) request.header.set("authorization", `Bearer ${env.HEADRACE_TOKEN}`);
        return next(request);
      },
    ],
  });
}

/** Whether sending the same again would get the same error. */
export function refused(error: unknown): boolean {
  return [
    Code.InvalidArgument,
    Code.NotFound,
    Code.FailedPrecondition,
    Code.PermissionDenied,
    Code.Unauthenticated,
    Code.Unimplemented,
  ].includes(ConnectError.from(error).code);
}

/** Tries for about a minute. The call must be safe to repeat. */
export async function retry<T>(call: () => Promise<T>, signal?: AbortSignal): Promise<T> {
  for (let tries = 1; ; tries++) {
    try {
      return await call();
    } catch (error) {
      if (refused(error) || tries === 120) throw error;
    }
    await sleep(250 + Math.random() * 500, undefined, { signal });
  }
}
