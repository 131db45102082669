export interface Line {
  kind: "hunk" | "added" | "removed" | "same";
  text: string;
  before?: number;
  after?: number;
}

export interface FileDiff {
  path: string;
  /** Its earlier path, if it was renamed or copied. */
  from?: string;
  binary: boolean;
  /** There are none if only its name, its mode or binary content changed. */
  lines: Line[];
}

const escapes: Record<string, string> = { a: "\x07", b: "\b", f: "\f", n: "\n", r: "\r", t: "\t", v: "\v" };

/** Git quotes an unusual path as C would, with bytes in octal. */
function unquote(path: string): string {
  if (!path.startsWith('"')) return path;
  return path.slice(1, -1).replace(/((?:\\[0-7]{3})+)|\\(.)/g, (_, octal: string | undefined, letter: string) => {
    if (!octal) return escapes[letter] ?? letter;
    return new TextDecoder().decode(Uint8Array.from(octal.slice(1).split("\\"), (digits) => Number.parseInt(digits, 8)));
  });
}

function fileOf(piece: string): FileDiff {
  const field = (name: string) => new RegExp(`(?:^|\n)${name} ([^\n]*)`).exec(piece)?.[1];
  const [from, to] = [field("(?:rename|copy) from"), field("(?:rename|copy) to")];
  // Otherwise the header has the same path twice, which may hold spaces.
  const both = field("diff --git") ?? "";
  const path = to ? unquote(to) : unquote(both.slice((both.length + 1) / 2)).slice("b/".length);
  return { path, from: from && unquote(from), binary: field("(?:GIT binary|Binary files)") !== undefined, lines: linesOf(piece) };
}

export const filesOf = (patch: string): FileDiff[] =>
  patch
    .split(/(?<=\n)(?=diff --git )/)
    .filter(Boolean)
    .map(fileOf);

function linesOf(piece: string): Line[] {
  const lines: Line[] = [];
  let [before, after, inHunk] = [0, 0, false];
  for (const line of piece.split(/\r?\n/)) {
    const hunk = /^@@ -(\d+)\S* \+(\d+)/.exec(line);
    const text = line.slice(1);
    if (hunk) {
      [before, after, inHunk] = [Number(hunk[1]), Number(hunk[2]), true];
      lines.push({ kind: "hunk", text: line });
    } else if (!inHunk) continue;
    else if (line.startsWith("+")) lines.push({ kind: "added", text, after: after++ });
    else if (line.startsWith("-")) lines.push({ kind: "removed", text, before: before++ });
    else if (line.startsWith(" ")) lines.push({ kind: "same", text, before: before++, after: after++ });
  }
  return lines;
}
