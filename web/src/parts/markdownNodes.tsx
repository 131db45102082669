// Markdown becomes elements directly, never HTML. Markup in it stays text, no
// image is fetched, and only links to the web are links.
import MarkdownIt, { type Token } from "markdown-it";
import { type ComponentChild, h } from "preact";
import { Plain } from "./basics";
import { harmless } from "./text";

const parser = new MarkdownIt({ html: false });

function container(token: Token, children: ComponentChild[]): ComponentChild {
  const href = String(token.attrGet("href") ?? "");
  if (token.hidden) return children;
  if (token.tag === "a")
    return /^https?:\/\//i.test(href) ? (
      <a href={href} target="_blank" rel="noreferrer noopener">
        {children}
      </a>
    ) : (
      children
    );
  if (token.tag === "ol") return <ol start={Number(token.attrGet("start") ?? 1)}>{children}</ol>;
  // A document's headings stand below the page's own, at whatever level it begins.
  if (token.type === "heading_open")
    return (
      <p role="heading" aria-level={2} class={token.tag}>
        {children}
      </p>
    );
  return h(token.tag, null, children);
}

function leaf(token: Token): ComponentChild {
  switch (token.type) {
    case "inline":
      return nodes(token.children ?? []);
    case "code_inline":
      return <code>{harmless(token.content)}</code>;
    case "fence":
    case "code_block":
      return <Plain text={token.content} />;
    case "softbreak":
      return " ";
    case "hardbreak":
    case "hr":
      return h(token.tag, null);
    case "image":
      return `[image: ${harmless(token.content)}]`;
    default:
      return harmless(token.content);
  }
}

function nodes(tokens: Token[]): ComponentChild[] {
  const open: Array<{ token: Token; siblings: ComponentChild[] }> = [];
  let children: ComponentChild[] = [];
  for (const token of tokens) {
    const closed = token.nesting < 0 ? open.pop() : undefined;
    if (closed) {
      closed.siblings.push(container(closed.token, children));
      children = closed.siblings;
    } else if (token.nesting > 0) {
      open.push({ token, siblings: children });
      children = [];
    } else {
      children.push(leaf(token));
    }
  }
  return children;
}

export function markdownNodes(text: string): ComponentChild[] {
  const [matter = "", keys] = /^---\r?\n([^]*?)\r?\n---\r?\n/.exec(text) ?? [];
  return [keys && <Plain text={keys} />, nodes(parser.parse(text.slice(matter.length), {}))];
}
