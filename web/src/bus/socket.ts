// The page's one connection to the bus: calls go out, and answers and news come back.
import { signal } from "@preact/signals";
import type { UICall, UIFrame, UILink } from "./contract";
import { Failure } from "./failure";
import { api, openSocket } from "./key";

/** "refused" is final: the server is another run of `oats ui`, with another token. */
export const connection = signal<"connecting" | "open" | "lost" | "refused">("connecting");

/** The hosts, by what the server calls them. This machine is "". */
export const links = signal<ReadonlyMap<string, UILink>>(new Map());

/** Whether news of a host has stopped coming, so that what the page holds of it may be out of date. */
export function outOfReach(host: string): boolean {
  const link = links.value.get(host);
  const cutOff = connection.value === "lost" || connection.value === "refused";
  return cutOff || link?.online === false || (link?.peer === true && links.value.get("")?.online === false);
}

export type News = UIFrame & { host: string };
export type OnStep = (step: string) => void;

const listeners = new Set<(news: News) => void>();
const waiting = new Map<string, { resolve: (result: unknown) => void; reject: (failure: Failure) => void; onStep?: OnStep }>();
let socket: WebSocket | undefined;

export function listen(listener: (news: News) => void): () => void {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

function receive(frame: UIFrame) {
  if (frame.id) {
    const caller = waiting.get(frame.id);
    if (frame.step) return caller?.onStep?.(frame.step);
    waiting.delete(frame.id);
    return frame.error ? caller?.reject(new Failure(frame.error)) : caller?.resolve(frame.result);
  }
  const news = { ...frame, host: frame.host ?? "" };
  if (news.link) links.value = new Map(links.value).set(news.host, news.link);
  for (const listener of listeners) listener(news);
}

export function connect() {
  socket = openSocket("bus");
  socket.addEventListener("open", () => (connection.value = "open"));
  socket.addEventListener("message", (message: MessageEvent<string>) => receive(JSON.parse(message.data) as UIFrame));
  socket.addEventListener("close", () => void reconnect());
}

async function reconnect() {
  connection.value = "lost";
  for (const caller of waiting.values()) {
    const remedy = "a command that was stored goes on: look under Activity before you repeat it";
    caller.reject(new Failure({ code: "E_UNCONFIRMED", message: "the connection was lost before the answer came", remedy }));
  }
  waiting.clear();
  // A socket does not say why it was refused.
  const answer = await fetch(api("ping")).catch(() => undefined);
  if (answer?.status === 401) connection.value = "refused";
  else setTimeout(connect, answer ? 200 : 1500);
}

export function call<Result>(request: Omit<UICall, "id">, onStep?: OnStep): Promise<Result> {
  return new Promise((resolve, reject) => {
    if (socket?.readyState !== WebSocket.OPEN) {
      throw new Failure({
        code: "E_DISCONNECTED",
        message: "the page is not connected, so nothing was sent",
        remedy: "see that `oats ui` runs",
      });
    }
    const id = `ui-${crypto.randomUUID().replaceAll("-", "").slice(0, 16)}`;
    waiting.set(id, { resolve: resolve as (result: unknown) => void, reject, onStep });
    socket.send(JSON.stringify({ ...request, id }));
  });
}
