// xterm.js writes style sheets and style attributes, which the content security
// policy refuses. This document gives its sheets the page's nonce, and sets its
// colours through the object model, so that the policy needs no 'unsafe-inline'.
const nonce = document.querySelector<HTMLElement>("meta[name=style-nonce]")?.nonce;

function setAttribute(this: HTMLElement, name: string, value: string) {
  if (name === "style") this.style.cssText = value;
  else Element.prototype.setAttribute.call(this, name, value);
}

function createElement(tag: string): HTMLElement {
  const element = document.createElement(tag);
  if (tag === "style") element.nonce = nonce ?? "";
  else if (tag === "span") element.setAttribute = setAttribute;
  return element;
}

export const strictDocument = new Proxy(document, {
  get(target, name) {
    const member: unknown = name === "createElement" ? createElement : Reflect.get(target, name);
    return typeof member === "function" ? (member.bind(target) as unknown) : member;
  },
});
