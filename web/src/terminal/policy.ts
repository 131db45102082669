function setAttribute(this: HTMLElement, name: string, value: string) {
  if (name === "style") this.style.cssText = value;
  else Element.prototype.setAttribute.call(this, name, value);
}

/**
 * xterm.js writes style sheets and style attributes, which the content security
 * policy refuses, and has no option for either. This gives its sheets the page's
 * nonce, and sets its colours through the object model, so that the policy needs
 * no 'unsafe-inline'. Preact makes its elements another way.
 */
export function admitTerminalStyles() {
  const nonce = document.querySelector<HTMLElement>("meta[name=style-nonce]")?.nonce ?? "";
  document.createElement = (tag: string) => {
    const element = Document.prototype.createElement.call(document, tag);
    if (tag === "style") element.nonce = nonce;
    else if (tag === "span") element.setAttribute = setAttribute;
    return element;
  };
}
