import { signal } from "@preact/signals";
import { File, FileLock, Folder, RefreshCw } from "lucide-preact";
import { useRef } from "preact/hooks";
import { queries } from "../bus/calls";
import type { Browsed } from "../bus/contract";
import { about, useAsk } from "../bus/useQuery";
import { Button, Plain } from "../parts/basics";
import { Loaded, Note } from "../parts/Problem";
import { moveFocus } from "../parts/Tabs";
import { harmless, size } from "../parts/text";
import { useSome } from "../parts/useSome";
import type { Instance } from "../state/roster";
import { byKey } from "../state/stored";

const pathOf = byKey(() => signal<string[]>([]));

const listedNames = 200;

function Listing({ found, open }: { found: Browsed; open: (name: string) => void }) {
  const entries = (found.entries ?? []).toSorted((a, b) => Number(b.dir ?? false) - Number(a.dir ?? false));
  const [some, more] = useSome(entries, listedNames, "name");
  if (entries.length === 0) return <p class="hint">This folder is empty.</p>;
  return (
    <>
      <ul class="listing" onKeyDown={(event) => moveFocus(event, "button:enabled", ["ArrowUp", "ArrowDown"])}>
        {some.map(({ name, dir, closed, bytes = 0 }) => (
          <li key={name}>
            <button type="button" disabled={closed} onClick={() => open(name)}>
              {closed ? <FileLock size={15} /> : dir ? <Folder size={15} /> : <File size={15} />}
              <span class="name">{harmless(name)}</span>
              <span class="muted">{closed ? "outside the instance, or special" : dir ? "" : size(bytes)}</span>
            </button>
          </li>
        ))}
      </ul>
      {more}
    </>
  );
}

export function Files({ instance: { key, host, home, name } }: { instance: Instance }) {
  const path = pathOf(key);
  const trail = useRef<HTMLDivElement>(null);
  const found = useAsk(host, queries.Browse, { home, path: path.value.join("/") }, about(name));
  const go = (to: string[]) => {
    path.value = to;
    trail.current?.focus(); // The button that was pressed is about to go.
  };
  return (
    <>
      <div class="toolbar">
        <div class="trail" ref={trail} role="group" aria-label="Path" tabIndex={-1}>
          {["home", ...path.value].map((step, depth) => (
            <button key={depth} type="button" onClick={() => go(path.value.slice(0, depth))}>
              {harmless(step)}
            </button>
          ))}
        </div>
        <Button icon={RefreshCw} label="Refresh" onClick={found.reload} />
      </div>
      <Loaded answer={found}>
        {(data) => (
          <>
            {data.truncated && <Note warn>This is only the start{data.dir ? "" : ` of ${size(data.bytes)}`}.</Note>}
            <div class="card">
              {data.dir && <Listing found={data} open={(child) => go([...path.value, child])} />}
              {!data.dir &&
                (data.text ? (
                  <div class="inside">
                    <Plain text={data.text} />
                  </div>
                ) : (
                  <p class="hint">{data.binary ? `A binary file of ${size(data.bytes)}.` : "This file is empty."}</p>
                ))}
            </div>
          </>
        )}
      </Loaded>
    </>
  );
}
