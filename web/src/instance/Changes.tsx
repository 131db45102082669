import { useSignal } from "@preact/signals";
import { GitCompare, RefreshCw } from "lucide-preact";
import { ask, decodeBytes, queries } from "../bus/calls";
import { about, useQuery } from "../bus/useQuery";
import { Button, Empty } from "../parts/basics";
import { Loaded, Note } from "../parts/Problem";
import { count, harmless } from "../parts/text";
import { useSome } from "../parts/useSome";
import type { Instance } from "../state/roster";
import { type FileDiff, filesOf, type Line } from "./patch";

/** How many files are listed at first, how many of those are open, and how many lines of one are drawn. */
const listedFiles = 200;
const openFiles = 20;
const drawnLines = 1000;

const signs = { hunk: "", added: "+", removed: "−", same: "" };

function Counts({ of }: { of: FileDiff[] }) {
  const number = (kind: Line["kind"]) => of.reduce((sum, { lines }) => sum + lines.filter((line) => line.kind === kind).length, 0);
  return (
    <span class="counts">
      <span class="good">+{number("added")}</span> <span class="bad">−{number("removed")}</span>
    </span>
  );
}

function Lines({ lines }: { lines: Line[] }) {
  const [some, more] = useSome(lines, drawnLines, "line");
  if (lines.length === 0) return <p class="hint">No lines of text have changed.</p>;
  return (
    <div class="lines">
      {some.map(({ kind, text, before, after }, i) => (
        <div key={i} class={kind}>
          <span>{before}</span>
          <span>{after}</span>
          <span>{signs[kind]}</span>
          <code>{harmless(text)}</code>
        </div>
      ))}
      {more}
    </div>
  );
}

function File({ file, first }: { file: FileDiff; first: boolean }) {
  const open = useSignal(first);
  return (
    <details class="card file" open={open.value} onToggle={(event) => (open.value = event.currentTarget.open)}>
      <summary>
        <code>{harmless(file.from ? `${file.from} → ${file.path}` : file.path)}</code>
        {file.binary ? <span class="counts">binary</span> : <Counts of={[file]} />}
      </summary>
      {open.value && <Lines lines={file.lines} />}
    </details>
  );
}

function FileList({ files }: { files: FileDiff[] }) {
  const [some, more] = useSome(files, listedFiles, "file");
  return (
    <>
      {some.map((file, i) => (
        <File key={file.path + (file.path === files[i - 1]?.path ? "\n" : "")} file={file} first={i < openFiles} />
      ))}
      {more}
    </>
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
                {count(files.length, "file")} changed against {since}, committed or not <Counts of={files} />
              </p>
              {refresh}
            </div>
            {shared && <Note>Others work in this tree too, so the changes may be theirs.</Note>}
            <FileList files={files} />
          </>
        );
      }}
    </Loaded>
  );
}
