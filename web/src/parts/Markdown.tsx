import { useMemo } from "preact/hooks";
import { Plain } from "./basics";
import { lazy } from "./lazy";

const renderer = lazy(() => import("./markdownNodes"));

export function Markdown({ text }: { text: string }) {
  const module = renderer();
  return useMemo(() => (module ? <div class="markdown">{module.markdownNodes(text)}</div> : <Plain text={text} />), [module, text]);
}
