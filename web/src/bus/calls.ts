// Typed calls. The routes and their payloads are generated from the Go contract.
import type { CloudEvent, Receipt, Route, UIHistoryRequest, UIReceiptsRequest, UIReplayRequest } from "./contract";
import { call, type OnStep } from "./socket";

export { commands, queries } from "./contract";

export function ask<Req, Res>(host: string, { service, name }: Route<"query", Req, Res>, data: NoInfer<Partial<Req>>): Promise<Res> {
  return call({ kind: "query", host, service, name, data });
}

export function give<Req, Res>(
  host: string,
  { service, name }: Route<"command", Req, Res>,
  data: NoInfer<Partial<Req>>,
  onStep?: OnStep,
): Promise<Res> {
  return call({ kind: "command", host, service, name, data }, onStep);
}

export const readHistory = (host: string, data: UIHistoryRequest) => call<CloudEvent[]>({ kind: "history", host, data });
export const readReceipts = (host: string, data: UIReceiptsRequest) => call<Receipt[]>({ kind: "receipts", host, data });
export const replay = (host: string, data: UIReplayRequest, onStep?: OnStep) => call<unknown>({ kind: "replay", host, data }, onStep);

/** Base64, as the bus carries bytes. Uint8Array.from would take most of a second for a large diff. */
export function decodeBytes(text: string | null) {
  const letters = atob(text ?? "");
  const bytes = new Uint8Array(letters.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = letters.charCodeAt(i);
  return bytes;
}
