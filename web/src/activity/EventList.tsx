import { useEffect, useState } from "preact/hooks";
import { readHistory } from "../bus/calls";
import type { CloudEvent, Ref } from "../bus/contract";
import { listen } from "../bus/socket";
import { useQuery } from "../bus/useQuery";
import { Badge } from "../parts/basics";
import { Loaded } from "../parts/Problem";
import { harmless, matches } from "../parts/text";
import { When } from "../parts/When";
import { openInstance } from "../state/layout";
import { instances, keyOf } from "../state/roster";
import { describe } from "./describe";

interface Selection {
  host: string;
  instance?: string;
  /** Tells the instance from those of its name in other workspaces. */
  home?: string;
  limit: number;
}

const homeOf = (event: CloudEvent) => (event.data as Ref | undefined)?.home ?? "";

/** The history is read once for each connection. Events that come live are added to it. */
function useEvents({ host, instance, home, limit }: Selection) {
  const history = useQuery({ host, subject: [instance, limit], load: () => readHistory(host, { instance, limit }) });
  const [live, setLive] = useState<CloudEvent[]>([]);
  useEffect(() => {
    setLive([]);
    return listen(({ host: from, event }) => {
      if (event && from === host && (!instance || event.subject === instance)) setLive((earlier) => [...earlier.slice(1 - limit), event]);
    });
  }, [host, instance, limit]);
  const merged = (stored: CloudEvent[]) => {
    const all = [...new Map([...stored, ...live].map((event) => [event.id, event])).values()];
    return all
      .filter((event) => !home || (homeOf(event) || home) === home)
      .toSorted((a, b) => Date.parse(a.time) - Date.parse(b.time))
      .slice(-limit)
      .toReversed();
  };
  return { ...history, data: history.data && merged(history.data) };
}

function Row({ host, event, named }: { host: string; event: CloudEvent; named: boolean }) {
  const [what, tone, detail] = describe(event);
  const key = keyOf(host, homeOf(event));
  const name = harmless(event.subject ?? "");
  return (
    <li>
      <When at={event.time} clock />
      {named &&
        (instances.peek().has(key) ? (
          <button type="button" class="name link" onClick={() => openInstance(key)}>
            {name}
          </button>
        ) : (
          <span class="name">{name}</span>
        ))}
      <span class="what">
        <Badge tone={tone}>{harmless(what)}</Badge>
      </span>
      <span class="detail" title={detail.slice(0, 2000)}>
        {harmless(detail.slice(0, 500))}
      </span>
    </li>
  );
}

export function EventList({ search = "", ...selection }: Selection & { search?: string }) {
  const events = useEvents(selection);
  return (
    <Loaded answer={events}>
      {(all) => {
        const shown = search ? all.filter((event) => matches(search, event.type, event.subject, ...describe(event))) : all;
        if (shown.length === 0)
          return (
            <p class="hint">
              {all.length > 0
                ? "No event matches."
                : "Nothing has happened yet. Spawns, commits and changes of state appear here as they do."}
            </p>
          );
        return (
          <ol class="events" aria-label="Events">
            {shown.map((event) => (
              <Row key={event.id} host={selection.host} event={event} named={!selection.instance} />
            ))}
          </ol>
        );
      }}
    </Loaded>
  );
}
