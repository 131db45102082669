export const basename = (path: string) => path.slice(path.lastIndexOf("/") + 1) || path;
export const dirname = (path: string) => path.slice(0, path.lastIndexOf("/")) || "/";
export const sentence = (text: string) => text.charAt(0).toUpperCase() + text.slice(1);
export const count = (n: number, noun: string) => `${n} ${noun}${n === 1 ? "" : "s"}`;
export const joined = (...parts: Array<string | false | null | undefined>) => parts.filter(Boolean).join(" · ");
export const classes = (...names: Array<string | false | undefined>) => names.filter(Boolean).join(" ");

/** A value as a person would type it. */
export const typed = (value: unknown) => (typeof value === "string" ? value : (JSON.stringify(value) ?? ""));

/** Spells out the characters that would hide or reorder the text around them. */
export function harmless(text: string): string {
  return text
    .replaceAll("\r\n", "\n")
    .replace(/(?![\n\t])[\p{Cc}\p{Bidi_Control}]/gu, (letter) => `\\u${letter.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

export function size(bytes: number): string {
  if (bytes < 1024) return `${bytes} B`;
  return bytes < 1 << 20 ? `${(bytes / 1024).toFixed(1)} KB` : `${(bytes / (1 << 20)).toFixed(1)} MB`;
}

/** Whether each word of a search is somewhere in the texts. */
export function matches(search: string, ...texts: Array<string | null | undefined>): boolean {
  const all = texts.join(" ").toLowerCase();
  return search
    .toLowerCase()
    .split(/\s+/)
    .every((word) => all.includes(word));
}
