import { useSignal } from "@preact/signals";
import { ask, commands, give, queries } from "../bus/calls";
import * as contract from "../bus/contract";
import type { OnStep } from "../bus/socket";
import { useQuery } from "../bus/useQuery";
import { FormDialog } from "../parts/dialogs";
import { Area, type Cell, type Choice, entry, filled, Select, Text } from "../parts/fields";
import { WorkspaceField } from "../parts/Page";
import { Problem } from "../parts/Problem";
import { dirname, joined } from "../parts/text";
import { toast } from "../parts/toasts";
import { drafts, useDraft } from "../state/drafts";
import { openInstance } from "../state/layout";
import { instances, keyOf } from "../state/roster";
import { type Workspace, workspace } from "../state/workspaces";

const taskFor = drafts("task", "");
const inherited: Choice = ["", "As the soul says"];

/** The souls that a spawn in a workspace can name. */
export function useSouls(at: Workspace | undefined) {
  const load = async () => {
    const souls = at ? ((await ask(at.host, queries.Inspect, { dir: at.dir })).souls ?? []) : [];
    return souls.filter((soul) => !soul.agentsRoot || dirname(soul.agentsRoot) === at?.dir);
  };
  return useQuery({ host: at?.host ?? "", subject: at, load });
}

export const soulChoices = (souls: contract.InspectedSoul[] = []) =>
  souls.map(({ name, description }): Choice => [name, joined(name, description)]);

export function RuntimeField({ value, disabled }: { value: Cell<string>; disabled?: boolean }) {
  const builtIn = [contract.RuntimePi, contract.RuntimeClaude, contract.RuntimeCodex, contract.RuntimeOMP];
  const suggestions = [...new Set([...builtIn, ...[...instances.value.values()].map((i) => i.runtime)])];
  return <Text label="Runtime" value={value} disabled={disabled} suggestions={suggestions} placeholder="The default" />;
}

function Options({ values, at }: { values: Cell<Record<string, string>>; at: Workspace | undefined }) {
  const parents = [...instances.value.values()].filter((i) => i.host === at?.host && i.workspace === at.dir).map((i) => i.name);
  const permissions: Choice[] = [
    ["", "As the config says"],
    [contract.PermissionAsk, "Ask before any change"],
    [contract.PermissionWrite, "Edit files, ask for the rest"],
    [contract.PermissionFull, "Never ask"],
  ];
  return (
    <details>
      <summary>More options</summary>
      <div class="pairs">
        <RuntimeField value={entry(values, "runtime")} />
        <Text label="Model" value={entry(values, "model")} placeholder="The default" />
        <Select
          label="Work in"
          value={entry(values, "work")}
          choices={[inherited, [contract.WorkWorktree, "Its own work tree"], [contract.WorkCheckout, "Your checkout"]]}
        />
        <Select label="Parent" value={entry(values, "parent")} choices={[["", "None"], ...parents]} />
        <Select
          label="Session"
          value={entry(values, "mode")}
          choices={[
            ["", "As the config says"],
            [contract.ModeTerminal, "Terminal"],
            [contract.ModeRPC, "Structured"],
          ]}
        />
        {values.value.mode === contract.ModeRPC && <Select label="Permission" value={entry(values, "permission")} choices={permissions} />}
      </div>
    </details>
  );
}

export function Launch(props: { at?: Workspace; soul?: string }) {
  const at = useSignal(props.at ?? workspace.value);
  const values = useSignal<Record<string, string>>(props.soul ? { soul: props.soul } : {});
  const task = useDraft(taskFor(""));
  const souls = useSouls(at.value);
  const own = souls.data?.find(({ kind }) => kind !== contract.KindCapability);
  const soul = entry(values, "soul", own?.name);
  const launch = async (onStep: OnStep, isOpen: () => boolean) => {
    const { host = "", dir } = at.value ?? {};
    const { permission, ...options } = filled(values.value);
    const request = {
      ...options,
      dir,
      soul: soul.value,
      adHoc: soul.value === "",
      permission: options.mode === contract.ModeRPC ? permission : undefined,
    };
    const { home, instance, warnings } = await task.spend((text) => give(host, commands.Spawn, { ...request, task: text }, onStep));
    toast(`Launched ${instance}.`, warnings);
    if (!isOpen()) return;
    // Another host's event may come after its receipt.
    const key = keyOf(host, home);
    const stop = instances.subscribe((all) => all.has(key) && queueMicrotask(() => (stop(), openInstance(key))));
  };
  return (
    <FormDialog title="Launch an agent" verb="Launch" disabled={!souls.data} onSubmit={launch}>
      <div class="pairs">
        <WorkspaceField value={at} />
        <Select label="Soul" value={soul} choices={[...soulChoices(souls.data), ["", "None: a plain agent"]]} />
      </div>
      {souls.failure && <Problem of={souls.failure} />}
      <Area label="Task" value={task} rows={5} first placeholder="What should it do?" />
      <Text label="Purpose" value={entry(values, "purpose")} placeholder="login" hint="A word or two for its name. Optional." />
      <Options values={values} at={at.value} />
    </FormDialog>
  );
}
