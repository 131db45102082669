import { Brain, Wrench } from "lucide-preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { decodeBytes } from "../bus/calls";
import type { Entry, Usage } from "../bus/contract";
import { Badge, Button, Plain, type Tone } from "../parts/basics";
import { Markdown } from "../parts/Markdown";
import { count, harmless, joined, sentence, typed } from "../parts/text";

const tones: Record<string, Tone> = {
  started: "busy",
  succeeded: "good",
  approved: "good",
  failed: "bad",
  denied: "bad",
  interrupted: "warn",
};

export const usageWords = ({ input, output, cacheRead, cacheWrite, cost }: Usage) =>
  joined(input + output > 0 && count(input + output + cacheRead + cacheWrite, "token"), cost > 0 && `$${cost.toFixed(2)}`);

/** Pixels are drawn, never linked to: the browser's decoder takes no format that can hold a script. */
function Picture({ data }: { data: string }) {
  const canvas = useRef<HTMLCanvasElement>(null);
  useEffect(() => {
    createImageBitmap(new Blob([decodeBytes(data)])).then(
      (bitmap) =>
        Object.assign(canvas.current ?? document.createElement("canvas"), { width: bitmap.width, height: bitmap.height })
          .getContext("2d")
          ?.drawImage(bitmap, 0, 0),
      () => canvas.current?.getContext("2d")?.fillText("An image that cannot be shown", 0, 20),
    );
  }, [data]);
  return <canvas ref={canvas} role="img" aria-label="An image in the conversation" />;
}

function Tool({ call, result }: { call: Entry; result: Entry | undefined }) {
  const gist = Object.values((call.input ?? {}) as object).find((value) => typeof value === "string") as string | undefined;
  return (
    <details class="tool">
      <summary>
        <Wrench size={13} />
        <strong>{call.name}</strong>
        <code>{harmless(gist?.slice(0, 200) ?? "")}</code>
        {result && <Badge tone={tones[result.status ?? ""]}>{result.status}</Badge>}
      </summary>
      <Plain text={JSON.stringify(call.input, null, 2) ?? ""} />
      {result?.text && <Plain text={result.text + (result.truncated ? "\n…" : "")} />}
    </details>
  );
}

const Aside = ({ status, text }: { status?: string; text: string }) => (
  <p class="aside">
    {status && <Badge tone={tones[status]}>{status}</Badge>}
    {harmless(text)}
  </p>
);

/** A long one, such as the briefing, shows its first line until it is opened. */
function Prompt({ text }: { text: string }) {
  const [first = "", ...rest] = harmless(text).split("\n");
  if (rest.length < 8) return <p class="prompt">{harmless(text)}</p>;
  return (
    <details class="prompt">
      <summary>
        {first.replace(/^<file name=".*\/(.*)">$/, "$1")} <span class="muted">and {count(rest.length, "more line")}</span>
      </summary>
      {rest.join("\n")}
    </details>
  );
}

function One({ entry, result }: { entry: Entry; result: Entry | undefined }) {
  const { status, name } = entry;
  const text = (entry.text ?? "") + (entry.truncated ? " …" : "");
  switch (entry.kind) {
    case "prompt":
      return <Prompt text={text} />;
    case "reply":
      return <Markdown text={text} />;
    case "reasoning":
      return (
        <details class="tool">
          <summary>
            <Brain size={13} />
            Reasoning
          </summary>
          <Plain text={text} />
        </details>
      );
    case "tool-call":
      return <Tool call={entry} result={result} />;
    case "image":
      return entry.image?.data ? <Picture data={entry.image.data} /> : <Aside text="An image that is too large to show" />;
    case "question":
      return <Aside text={`Asked: ${entry.question?.title ?? typed(entry.id)}`} />;
    case "turn":
      return <Aside status={status} text={joined("End of turn", entry.usage && usageWords(entry.usage), text)} />;
    case "answer":
    case "notice":
      return <Aside status={status} text={text} />;
    case "subagent":
    case "compaction":
      return <Aside status={status} text={joined(sentence(entry.kind), name, text)} />;
    default:
      return null;
  }
}

/** How many of the entries that are there when the view opens are drawn. Later ones all are, so that nothing goes from above a reader. */
const drawnAtFirst = 100;

export function Entries({ entries }: { entries: Entry[] }) {
  const [first, setFirst] = useState(entries.at(-drawnAtFirst));
  const start = first ? Math.max(0, entries.indexOf(first)) : 0;
  const top = useRef<HTMLDivElement>(null);
  const showEarlier = () => {
    const place = top.current?.nextElementSibling;
    setFirst(undefined);
    requestAnimationFrame(() => place?.scrollIntoView({ block: "nearest" }));
  };
  const results = new Map(entries.filter((entry) => entry.kind === "tool-result").map((entry) => [entry.id, entry]));
  return (
    <>
      {start > 0 && (
        <div ref={top} class="more">
          <Button onClick={showEarlier}>Show what came earlier</Button>
        </div>
      )}
      {entries.slice(start).map((entry) => (
        <One key={entry.seq} entry={entry} result={results.get(entry.id)} />
      ))}
    </>
  );
}
