export interface Line {
  kind: "hunk" | "added" | "removed" | "same";
  text: string;
  before?: number;
  after?: number;
}

/** Cuts a patch into one piece for each file, in the order in which git lists them. */
export function piecesOf(patch: string): string[] {
  const pieces: string[] = [];
  let last = "";
  for (const piece of patch.split(/(?<=\n)(?=diff --git )/).filter(Boolean)) {
    const header = piece.slice(0, piece.indexOf("\n"));
    // A file that became a link, or the reverse, comes as two pieces with one header.
    pieces.push(header === last ? `${pieces.pop()}${piece}` : piece);
    last = header;
  }
  return pieces;
}

/** Numbers the lines of a piece. It has none if only a name, a mode or binary content changed. */
export function linesOf(piece: string): Line[] {
  const lines: Line[] = [];
  let [before, after, inHunk] = [0, 0, false];
  for (const line of piece.split(/\r?\n/)) {
    const hunk = /^@@ -(\d+)\S* \+(\d+)/.exec(line);
    const text = line.slice(1);
    if (hunk) {
      [before, after, inHunk] = [Number(hunk[1]), Number(hunk[2]), true];
      lines.push({ kind: "hunk", text: line });
    } else if (!inHunk || line.startsWith("diff ")) inHunk = false;
    else if (line.startsWith("+")) lines.push({ kind: "added", text, after: after++ });
    else if (line.startsWith("-")) lines.push({ kind: "removed", text, before: before++ });
    else if (line.startsWith(" ")) lines.push({ kind: "same", text, before: before++, after: after++ });
  }
  return lines;
}
