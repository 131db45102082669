// Each shortcut has both Ctrl and Shift, or the Command key: chords that send nothing to a terminal.
import { dialogIsOpen, openDialog } from "../parts/dialogs";
import { activeKey, focusNextPane, openInstance, showsRoster } from "../state/layout";
import { needing } from "../state/roster";
import { go } from "../state/route";
import { QuickOpen } from "./QuickOpen";

export const quickOpen = () => openDialog(<QuickOpen />);

function focusRoster() {
  go("team");
  showsRoster.value = true;
  requestAnimationFrame(() => {
    const stops = ["[aria-label=Agents] [aria-selected=true]", "[role=treeitem]", "input"].map((part) =>
      document.querySelector<HTMLElement>(`.roster ${part}`),
    );
    stops.find(Boolean)?.focus();
  });
}

function openNextNeeding() {
  const all = needing.value;
  const next = all[(all.findIndex(({ key }) => key === activeKey.value) + 1) % all.length];
  if (next) openInstance(next.key);
}

const shortcuts = [
  { letter: "K", does: "Quick open", act: quickOpen },
  { letter: "L", does: "Leave the terminal for the roster", act: focusRoster },
  { letter: "Y", does: "Next agent that needs you", act: openNextNeeding },
  { letter: "E", does: "Next pane", act: focusNextPane },
];

function shortcutOf(event: KeyboardEvent) {
  if (event.altKey || !(event.ctrlKey || event.metaKey)) return undefined;
  const letter = event.key.toUpperCase();
  if (event.ctrlKey && event.shiftKey) return shortcuts.find((one) => one.letter === letter);
  // Ctrl-K kills a line wherever text is edited.
  const editing = (event.target as HTMLElement).matches("input, textarea");
  return letter === "K" && (event.metaKey || (event.ctrlKey && !editing)) ? shortcuts[0] : undefined;
}

export function listenForShortcuts() {
  const onKeyDown = (event: KeyboardEvent) => {
    const shortcut = shortcutOf(event);
    if (!shortcut || dialogIsOpen()) return;
    event.preventDefault();
    event.stopPropagation();
    shortcut.act();
  };
  addEventListener("keydown", onKeyDown, { capture: true });
  // A file that misses a pane must not replace the page.
  for (const type of ["dragover", "drop"] as const)
    addEventListener(type, (event) => event.dataTransfer?.types.includes("Files") && event.preventDefault());
}

export function ShortcutList() {
  return (
    <ul class="shortcuts">
      {shortcuts.map(({ letter, does }) => (
        <li key={letter}>
          {does}
          <span>
            <kbd>Ctrl</kbd>
            <kbd>Shift</kbd>
            <kbd>{letter}</kbd>
          </span>
        </li>
      ))}
    </ul>
  );
}
