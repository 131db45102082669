import { useSignal } from "@preact/signals";
import { ChevronLeft, Columns2, PanelsTopLeft, Rows2, Unplug, Upload, X } from "lucide-preact";
import { useRef } from "preact/hooks";
import { draftOf, InstanceView } from "../instance/InstanceView";
import { Button, Empty } from "../parts/basics";
import { openDialog } from "../parts/dialogs";
import { moveAmongTabs } from "../parts/Tabs";
import { classes, count, harmless } from "../parts/text";
import { QuickOpen } from "../shell/QuickOpen";
import {
  closePane,
  closeTab,
  focusedPane,
  focusPane,
  moveTab,
  type Pane,
  panes,
  showsRoster,
  splitPane,
  useFocusWish,
  wantsFocus,
} from "../state/layout";
import { type Instance, instances, surveyed } from "../state/roster";
import { dropFiles, uploadsOf } from "../terminal/upload";
import { Dot } from "./State";
import { Summary } from "./Summary";

const tabType = "application/x-oats-tab";

function Tab({ instance, pane }: { instance: Instance; pane: Pane }) {
  const { key, name } = instance;
  const active = pane.active === key;
  const select = (event: MouseEvent) => {
    moveTab(key, pane.id);
    // The arrows select too, and keep the keyboard among the tabs.
    if (event.isTrusted) wantsFocus.value = key;
  };
  const close = (event: Event) => {
    event.stopPropagation();
    closeTab(key);
  };
  return (
    <button
      type="button"
      role="tab"
      draggable
      aria-selected={active}
      aria-keyshortcuts="Delete"
      tabIndex={active ? 0 : -1}
      onClick={select}
      onAuxClick={(event) => event.button === 1 && close(event)}
      onKeyDown={(event) => event.key === "Delete" && close(event)}
      onDragStart={(event) => event.dataTransfer?.setData(tabType, key)}
    >
      <Dot of={instance} />
      <span class="name">{harmless(name)}</span>
      <span class="close" aria-hidden title="Close the tab. The agent goes on." onClick={close}>
        <X size={13} />
      </span>
    </button>
  );
}

function Strip({ pane }: { pane: Pane }) {
  const tabs = pane.tabs.flatMap((key) => instances.value.get(key) ?? []);
  return (
    <div class="strip">
      <span class="narrow-only">
        <Button kind="quiet" icon={ChevronLeft} label="Back to the roster" onClick={() => (showsRoster.value = true)} />
      </span>
      {tabs.length > 0 && (
        <div role="tablist" aria-label="Open agents" onKeyDown={moveAmongTabs}>
          {tabs.map((instance) => (
            <Tab key={instance.key} instance={instance} pane={pane} />
          ))}
        </div>
      )}
      <div class="actions wide-only">
        <Button kind="quiet" icon={Columns2} label="Split right" onClick={() => splitPane(pane.id, "row")} />
        <Button kind="quiet" icon={Rows2} label="Split down" onClick={() => splitPane(pane.id, "column")} />
        {panes.value.length > 1 && <Button kind="quiet" icon={X} label="Close the pane" onClick={() => closePane(pane.id)} />}
      </div>
    </div>
  );
}

/** A tab outlasts a reload, but an agent is listed only once its host has answered. */
const Awaited = ({ tab }: { tab: string }) => (
  <Empty icon={Unplug} title="Waiting for this agent's host" actions={<Button onClick={() => closeTab(tab)}>Close the tab</Button>} />
);

/** Takes dropped tabs and files, and pasted images. Files are for the instance that the pane shows at that moment. */
function useDrops(pane: Pane, instance: Instance | undefined) {
  const hovering = useSignal(false);
  const takeFiles = (event: Event, data: DataTransfer | null) => {
    if (!instance || !data?.files.length) return;
    event.preventDefault();
    event.stopPropagation();
    void dropFiles(instance, [...data.files], draftOf(instance));
  };
  const handlers = {
    onDragOver(event: DragEvent) {
      const types = event.dataTransfer?.types ?? [];
      hovering.value = instance !== undefined && types.includes("Files");
      if (hovering.value || types.includes(tabType)) event.preventDefault();
    },
    onDragLeave: () => (hovering.value = false),
    onDrop(event: DragEvent) {
      hovering.value = false;
      const tab = event.dataTransfer?.getData(tabType);
      if (tab && instances.value.has(tab)) moveTab(tab, pane.id);
      else takeFiles(event, event.dataTransfer);
    },
    // What is copied from a document often comes as text and as a picture of it.
    onPasteCapture: (event: ClipboardEvent) => event.clipboardData?.getData("text/plain") || takeFiles(event, event.clipboardData),
  };
  return { hovering: hovering.value, handlers };
}

export function PaneView({ pane }: { pane: Pane }) {
  const instance = instances.value.get(pane.active ?? "");
  const { hovering, handlers } = useDrops(pane, instance);
  const element = useRef<HTMLElement>(null);
  const alone = panes.value.length === 1;
  const uploads = instance ? uploadsOf(instance.key).value : 0;
  useFocusWish(pane.id, () => element.current?.querySelector<HTMLElement>(".empty button")?.focus());

  if (alone && pane.tabs.length === 0) return <Summary />;
  const focus = () => focusPane(pane.id);
  return (
    <section
      ref={element}
      class={classes("pane", focusedPane.value.id === pane.id && "focused")}
      aria-label={`Pane ${panes.value.findIndex(({ id }) => id === pane.id) + 1}`}
      onFocusIn={focus}
      onPointerDown={focus}
      {...handlers}
    >
      <Strip pane={pane} />
      {instance && <InstanceView key={instance.key} instance={instance} />}
      {pane.tabs.length === 0 && (
        <Empty
          icon={PanelsTopLeft}
          title="An empty pane"
          actions={<Button onClick={() => openDialog(<QuickOpen />)}>Open an agent here</Button>}
        >
          Choose an agent in the roster, or drag a tab here.
        </Empty>
      )}
      {pane.active && !instance && surveyed.value.has("") && <Awaited tab={pane.active} />}
      {hovering && (
        <div class="drop">
          <Upload size={22} />
          Drop to upload to {instance?.name}
        </div>
      )}
      {uploads > 0 && (
        <p class="uploading" role="status">
          Uploading {count(uploads, "file")}…
        </p>
      )}
    </section>
  );
}
