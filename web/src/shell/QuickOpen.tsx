import { useSignal } from "@preact/signals";
import {
  Accessibility,
  Bell,
  Columns2,
  FolderOpen,
  Keyboard,
  type LucideIcon,
  Plus,
  Rows2,
  Search,
  Sparkles,
  SunMoon,
  X,
} from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useEffect } from "preact/hooks";
import { actionsOf } from "../instance/InstanceView";
import { closeDialog, Dialog, Modal, openDialog } from "../parts/dialogs";
import { OpenWorkspace } from "../parts/Page";
import { harmless, joined, matches, sentence } from "../parts/text";
import { Launch, useSouls } from "../souls/Launch";
import { chosenSoul } from "../souls/Souls";
import { activeKey, closePane, closeTab, focusedPane, openInstance, panes, splitPane } from "../state/layout";
import { instances, needsYou } from "../state/roster";
import { go } from "../state/route";
import { workspace, workspaceName } from "../state/workspaces";
import { Dot, stateWords } from "../team/State";
import { switchNotices } from "./notices";
import { pages } from "./pages";
import { ShortcutList } from "./shortcuts";
import { screenReader, switchTheme } from "./theme";

interface Item {
  mark: ComponentChildren;
  title: string;
  detail?: string;
  act: () => unknown;
}

const item = (Icon: LucideIcon, title: string, act: () => unknown, detail?: string): Item => ({
  mark: <Icon size={15} />,
  title,
  act,
  detail,
});

function agents(): Item[] {
  return [...instances.value.values()]
    .toSorted((a, b) => Number(needsYou(b)) - Number(needsYou(a)))
    .map((i) => ({
      mark: <Dot of={i} />,
      title: i.name,
      detail: joined(stateWords(i), workspaceName({ host: i.host, dir: i.workspace }), i.task),
      act: () => openInstance(i.key),
    }));
}

function actions(): Item[] {
  const active = instances.value.get(activeKey.value ?? "");
  const { id } = focusedPane.value;
  return [
    item(Plus, "Launch an agent", () => openDialog(<Launch />)),
    ...pages().map(([page, icon]) => item(icon, `Go to ${sentence(page)}`, () => go(page))),
    ...(active ? actionsOf(active).map(([verb, icon, act]) => item(icon, `${verb}: ${active.name}`, () => act(active))) : []),
    item(Columns2, "Split right", () => splitPane(id, "row")),
    item(Rows2, "Split down", () => splitPane(id, "column")),
    ...(active ? [item(X, "Close the tab", () => closeTab(active.key))] : []),
    ...(panes.value.length > 1 ? [item(X, "Close the pane", () => closePane(id))] : []),
    item(FolderOpen, "Open a workspace", () => openDialog(<OpenWorkspace />)),
    item(SunMoon, "Switch the theme", switchTheme),
    item(Accessibility, `Switch screen reader mode ${screenReader.value ? "off" : "on"}`, () => (screenReader.value = !screenReader.value)),
    item(Bell, "Switch notices on or off", switchNotices),
    item(Keyboard, "Keyboard shortcuts", () =>
      openDialog(
        <Dialog title="Keyboard shortcuts">
          <div class="body">
            <ShortcutList />
          </div>
        </Dialog>,
      ),
    ),
  ];
}

function choose(chosen: Item | undefined) {
  if (!chosen) return;
  closeDialog();
  // The dialog first gives the focus back, which must not undo what the item does with it.
  setTimeout(chosen.act);
}

export function QuickOpen() {
  const search = useSignal("");
  const cursor = useSignal(0);
  const souls = (useSouls(workspace.value).data ?? []).map(({ name, dir }) =>
    item(Sparkles, name, () => ((chosenSoul.value = dir), go("souls")), "Soul"),
  );
  const text = search.value.trim().toLowerCase();
  const rank = ({ title }: Item) =>
    Number(title.toLowerCase() === text) + Number(title.toLowerCase().startsWith(text)) + Number(matches(text, title));
  const all = text ? [...agents(), ...souls, ...actions()] : [...agents().slice(0, 6), ...actions()];
  const found = all
    .filter(({ title, detail }) => matches(text, title, detail))
    .toSorted((a, b) => rank(b) - rank(a))
    .slice(0, 50);
  const at = Math.min(cursor.value, found.length - 1);
  useEffect(() => void document.getElementById(`found-${at}`)?.scrollIntoView({ block: "nearest" }), [at]);
  const onKeyDown = (event: KeyboardEvent) => {
    const step = { ArrowDown: 1, ArrowUp: found.length - 1, Enter: 0 }[event.key];
    if (step === undefined || event.isComposing) return;
    event.preventDefault();
    if (event.key === "Enter") choose(found[at]);
    else cursor.value = (at + step) % found.length || 0;
  };
  return (
    <Modal label="Quick open" kind="palette">
      <label>
        <Search size={17} />
        <input
          data-first
          type="text"
          role="combobox"
          aria-label="Find an agent, a soul or an action"
          placeholder="Find an agent, a soul or an action"
          autocomplete="off"
          spellcheck={false}
          aria-expanded={found.length > 0}
          aria-controls="found"
          aria-activedescendant={at < 0 ? undefined : `found-${at}`}
          value={search.value}
          onKeyDown={onKeyDown}
          onInput={(event) => ([search.value, cursor.value] = [event.currentTarget.value, 0])}
        />
      </label>
      <ul id="found" role="listbox" aria-label="Results" hidden={found.length === 0}>
        {found.map((one, i) => (
          <li
            key={i}
            id={`found-${i}`}
            role="option"
            aria-selected={i === at}
            onPointerMove={() => (cursor.value = i)}
            onClick={() => choose(one)}
          >
            <span class="mark">{one.mark}</span>
            <span class="name">{harmless(one.title)}</span>
            <span class="detail">{harmless(one.detail ?? "")}</span>
          </li>
        ))}
      </ul>
      {found.length === 0 && <p class="hint">Nothing matches.</p>}
    </Modal>
  );
}
