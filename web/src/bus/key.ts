// The server hands the key over in the address, once. Only this origin can read where it is kept.
const given = /^#key=(\w+)$/.exec(location.hash)?.[1];
if (given) {
  localStorage.setItem("key", given);
  history.replaceState(null, "", "/");
}

/** The address of a route below /api/. */
export function api(route: string, query: Record<string, string> = {}): string {
  return `/api/${route}?${new URLSearchParams({ ...query, key: localStorage.getItem("key") ?? "" }).toString()}`;
}

export function openSocket(route: string, query?: Record<string, string>): WebSocket {
  const socket = new WebSocket(`ws://${location.host}${api(route, query)}`);
  socket.binaryType = "arraybuffer";
  return socket;
}
