import { useSignal } from "@preact/signals";
import { FolderOpen } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { ask, queries } from "../bus/calls";
import { links } from "../bus/socket";
import { chooseWorkspace, type Workspace, workspace, workspaceKey, workspaceName, workspaces } from "../state/workspaces";
import { Button } from "./basics";
import { FormDialog, openDialog } from "./dialogs";
import { type Cell, cell, Select, Text } from "./fields";

interface PageProps {
  title: string;
  about: string;
  actions?: ComponentChildren;
  children: ComponentChildren;
}

export function Page({ title, about, actions, children }: PageProps) {
  return (
    <div class="page" tabIndex={0} role="group" aria-label={title}>
      <div class="column">
        <header>
          <div>
            <h1>{title}</h1>
            <p class="muted">{about}</p>
          </div>
          <div class="actions">{actions}</div>
        </header>
        {children}
      </div>
    </div>
  );
}

export function HostField({ value }: { value: Cell<string> }) {
  const hosts = [...links.value].map(([host, link]): [string, string] => [host, link.name + (link.online ? "" : " (offline)")]);
  return hosts.length > 1 ? <Select label="Host" value={value} choices={hosts} /> : null;
}

export function WorkspaceField({ value }: { value: Cell<Workspace | undefined> }) {
  const all = workspaces.value;
  const label = (w: Workspace) =>
    all.filter((other) => workspaceName(other) === workspaceName(w)).length > 1 ? `${workspaceName(w)} (${w.dir})` : workspaceName(w);
  const key = cell(
    () => (value.value ? workspaceKey(value.value) : ""),
    (chosen) => (value.value = all.find((w) => workspaceKey(w) === chosen)),
  );
  return <Select label="Workspace" value={key} choices={all.map((w) => [workspaceKey(w), label(w)])} />;
}

export function OpenWorkspace() {
  const host = useSignal("");
  const dir = useSignal("");
  const open = async () => {
    const { scope } = await ask(host.value, queries.Inspect, { dir: dir.value });
    chooseWorkspace({ host: host.value, dir: scope.workspace || scope.context });
  };
  return (
    <FormDialog title="Open a workspace" verb="Open" onSubmit={open}>
      <HostField value={host} />
      <Text
        label="Directory"
        value={dir}
        required
        first
        placeholder="/path/to/repository"
        hint="An absolute path. Workspaces with instances are listed by themselves."
      />
    </FormDialog>
  );
}

const chosen = cell(
  () => workspace.value,
  (w) => w && chooseWorkspace(w),
);

/** A page about the chosen workspace. Its content starts afresh with each. */
export function WorkspacePage({
  view: View,
  ...page
}: Omit<PageProps, "children"> & { view: (props: { at: Workspace }) => ComponentChildren }) {
  const at = workspace.value;
  const actions = (
    <>
      <WorkspaceField value={chosen} />
      <Button icon={FolderOpen} label="Open another workspace" onClick={() => openDialog(<OpenWorkspace />)} />
      {page.actions}
    </>
  );
  return (
    <Page {...page} actions={actions}>
      {at && <View key={workspaceKey(at)} at={at} />}
    </Page>
  );
}
