import { useSignal } from "@preact/signals";
import { commands, give } from "../bus/calls";
import type { InspectedCapability, Inspection } from "../bus/contract";
import { Facts } from "../parts/basics";
import { FormDialog } from "../parts/dialogs";
import { type Cell, type Choice, entry, Select, Text } from "../parts/fields";
import { Note } from "../parts/Problem";
import { typed } from "../parts/text";
import { toast } from "../parts/toasts";
import type { Workspace } from "../state/workspaces";

export type Verb = "Enable" | "Disable" | "Inherit" | "Configure";

const effects: Record<Verb, string> = {
  Enable: "Switches it on",
  Configure: "Keeps it on, with these settings",
  Disable: "Switches it off, whatever the levels further out say",
  Inherit: "Takes this binding out, so that the levels further out decide",
};

/** Puts "global", "type:T" or "soul:S" in words. */
export const targetWords = (target: string) =>
  target
    .replace(/^global$/, "all souls")
    .replace(/^type:/, "souls of the type ")
    .replace(/^soul:/, "the soul ");

function Settings({ capability, values }: { capability: InspectedCapability; values: Cell<Record<string, string>> }) {
  return (
    <>
      {Object.entries(capability.declaredSettings ?? {}).map(([name, setting]) => {
        const shared = {
          label: name,
          hint: setting.description,
          value: entry(values, name, typed(capability.activation.settings?.[name] ?? setting.default)),
        };
        return setting.values ? <Select key={name} {...shared} choices={setting.values.map(typed)} /> : <Text key={name} {...shared} />;
      })}
    </>
  );
}

interface BindingProps {
  at: Workspace;
  inspection: Inspection;
  capability: InspectedCapability;
  verb: Verb;
  target: string;
  types: string[];
}

/** Changes one binding, and first says in which file and for whom. */
export function Binding({ at, inspection, capability, verb, ...props }: BindingProps) {
  const chain = inspection.scope.chain ?? [];
  const bound = capability.activation.declaredAt?.filter(({ targets }) => targets?.includes(props.target));
  // Only a level that has the binding can give it up.
  const nearest = chain.find((one) => verb !== "Inherit" || bound?.some(({ level }) => level === one.level));
  const level = useSignal(nearest?.level ?? at.dir);
  const target = useSignal(props.target);
  const settings = useSignal<Record<string, string>>({});
  const targets = new Set([
    "global",
    ...props.types.map((type) => `type:${type}`),
    ...(inspection.souls ?? []).map((soul) => `soul:${soul.name}`),
    props.target,
  ]);
  const file = chain.find((one) => one.level === level.value)?.file ?? `${at.dir}/oats-config.yaml`;
  const bind = async () => {
    if (chain.length === 0) await give(at.host, commands.Init, { dir: at.dir, raw: true });
    const [, kind, name] = /^(type|soul):(.*)$/.exec(target.value) ?? [];
    const result = await give(at.host, commands.Use, {
      dir: level.value,
      capability: capability.id,
      disable: verb === "Disable",
      inherit: verb === "Inherit",
      settings: settings.value,
      ...(kind && { [kind]: name }),
    });
    const warnings = [...(result.note ? [result.note] : []), ...(result.missingRequires ?? []).map((missing) => missing.remedy)];
    toast(`Changed ${capability.id} for ${targetWords(target.value)} in ${result.file}.`, warnings);
  };
  return (
    <FormDialog title={`${verb} ${capability.id}`} verb={verb === "Configure" ? "Save" : verb} onSubmit={bind}>
      <div class="pairs">
        <Select label="For" value={target} choices={[...targets].map((one): Choice => [one, targetWords(one)])} />
        <Select label="At the level" value={level} choices={chain.map((one): Choice => [one.level, `${one.levelKind}: ${one.level}`])} />
      </div>
      {(verb === "Enable" || verb === "Configure") && <Settings capability={capability} values={settings} />}
      <Facts
        of={{ Effect: `${effects[verb]}, for ${targetWords(target.value)}`, [chain.length > 0 ? "Edits" : "Creates"]: <code>{file}</code> }}
      />
      <Note>This counts from the next spawn. Agents that exist keep what they were given.</Note>
    </FormDialog>
  );
}
