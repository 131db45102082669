import { FitAddon } from "@xterm/addon-fit";
import { Unicode11Addon } from "@xterm/addon-unicode11";
import { Terminal } from "@xterm/xterm";
import { admitTerminalStyles } from "./policy";

admitTerminalStyles();

// Dark in both themes, since a session tells its program that it is white on black.
const theme = {
  background: "#131210",
  foreground: "#e6e2d8",
  cursor: "#e9b949",
  selectionBackground: "#4a4536",
  black: "#2b2925",
  red: "#f47f72",
  green: "#8fcf7f",
  yellow: "#e9c46a",
  blue: "#7fb2f5",
  magenta: "#d49af0",
  cyan: "#6fd0cc",
  white: "#d5d1c7",
  brightBlack: "#969083",
  brightRed: "#ff9d92",
  brightGreen: "#abe39c",
  brightYellow: "#f6d98c",
  brightBlue: "#a3c9fb",
  brightMagenta: "#e4b9f8",
  brightCyan: "#98e3e0",
  brightWhite: "#ffffff",
};

export function newEmulator(): { term: Terminal; fit: FitAddon } {
  const term = new Terminal({
    theme,
    scrollback: 10_000,
    fontSize: 13,
    lineHeight: 1.15,
    allowProposedApi: true,
    fontFamily: getComputedStyle(document.body).getPropertyValue("--mono"),
    macOptionClickForcesSelection: true,
  });
  const fit = new FitAddon();
  term.loadAddon(fit);
  term.loadAddon(new Unicode11Addon());
  term.unicode.activeVersion = "11";
  term.attachCustomKeyEventHandler((event) => {
    if (event.type !== "keydown" || !event.ctrlKey || !event.shiftKey || event.code !== "KeyC") return true;
    event.preventDefault();
    if (term.hasSelection()) void navigator.clipboard.writeText(term.getSelection());
    return false;
  });
  return { term, fit };
}
