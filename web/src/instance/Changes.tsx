import { useSignal } from "@preact/signals";
import { GitCompare, RefreshCw } from "lucide-preact";
import { ask, decodeBytes, queries } from "../bus/calls";
import { about, useQuery } from "../bus/useQuery";
import { Button, Empty } from "../parts/basics";
import { Loaded, Note } from "../parts/Problem";
import { count, harmless } from "../parts/text";
import type { Instance } from "../state/roster";
import { type FileDiff, filesOf, type Line } from "./patch";

/** How many files are open at first, and how many lines of one are drawn at a time. */
const openFiles = 20;
const linesAtOnce = 1000;

const signs = { hunk: "", added: "+", removed: "−", same: "" };

function Counts({ lines }: { lines: Line[] }) {
  const number = (kind: Line["kind"]) => lines.filter((line) => line.kind === kind).length;
  return (
    <span class="counts">
      <span class="good">+{number("added")}</span> <span class="bad">−{number("removed")}</span>
    </span>
  );
}

function Lines({ lines }: { lines: Line[] }) {
  const shown = useSignal(linesAtOnce);
  if (lines.length === 0) return <p class="hint">No lines of text have changed.</p>;
  return (
    <div class="lines">
      {lines.slice(0, shown.value).map(({ kind, text, before, after }, i) => (
        <div key={i} class={kind}>
          <span>{before}</span>
          <span>{after}</span>
          <span>{signs[kind]}</span>
          <code>{harmless(text)}</code>
        </div>
      ))}
      {lines.length > shown.value && (
        <Button onClick={() => (shown.value += 5 * linesAtOnce)}>Show more ({count(lines.length - shown.value, "line")} left)</Button>
      )}
    </div>
  );
}

function File({ file, first }: { file: FileDiff; first: boolean }) {
  const open = useSignal(first);
  return (
    <details class="card file" open={open.value} onToggle={(event) => (open.value = event.currentTarget.open)}>
      <summary>
        <code>{harmless(file.from ? `${file.from} → ${file.path}` : file.path)}</code>
        {file.binary ? <span class="counts">binary</span> : <Counts lines={file.lines} />}
      </summary>
      {open.value && <Lines lines={file.lines} />}
    </details>
  );
}

export function Changes({ instance: { host, home, name } }: { instance: Instance }) {
  const load = async () => {
    const { patch, ...diff } = await ask(host, queries.Diff, { home });
    return { ...diff, files: filesOf(new TextDecoder().decode(decodeBytes(patch))) };
  };
  const diff = useQuery({ host, subject: home, load, when: about(name) });
  const refresh = (
    <Button icon={RefreshCw} onClick={diff.reload}>
      Refresh
    </Button>
  );
  return (
    <Loaded answer={diff}>
      {({ files, base, shared }) => {
        const since = <code>{base.branch ?? base.commit.slice(0, 8)}</code>;
        if (files.length === 0)
          return (
            <Empty icon={GitCompare} title="No changes" actions={refresh}>
              Its work tree is the same as {since}.
            </Empty>
          );
        return (
          <>
            <div class="toolbar">
              <p>
                {count(files.length, "file")} changed against {since}, committed or not{" "}
                <Counts lines={files.flatMap((file) => file.lines)} />
              </p>
              {refresh}
            </div>
            {shared && <Note>Others work in this tree too, so the changes may be theirs.</Note>}
            {files.map((file, i) => (
              <File key={file.path + (file.path === files[i - 1]?.path ? "\n" : "")} file={file} first={i < openFiles} />
            ))}
          </>
        );
      }}
    </Loaded>
  );
}
