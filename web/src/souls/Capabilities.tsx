import { useSignal } from "@preact/signals";
import { Download } from "lucide-preact";
import { commands, give, queries } from "../bus/calls";
import { HealthOK, HealthUntrusted, type InspectedCapability } from "../bus/contract";
import type { OnStep } from "../bus/socket";
import { configEdited, useAsk } from "../bus/useQuery";
import { Badge, Button, Facts } from "../parts/basics";
import { FormDialog, openDialog } from "../parts/dialogs";
import { Select, Text } from "../parts/fields";
import { WorkspacePage } from "../parts/Page";
import { Loaded, Note, Problem, Words } from "../parts/Problem";
import { harmless, joined, sentence, typed } from "../parts/text";
import { toast } from "../parts/toasts";
import { type Workspace, workspace } from "../state/workspaces";
import { Binding, targetWords, type Verb } from "./Binding";
import { useSouls } from "./Launch";
import { Approvals } from "./Trust";

function Install({ at }: { at: Workspace }) {
  const source = useSignal("");
  const install = async (onStep: OnStep) => {
    const { root, depWarnings } = await give(at.host, commands.Install, { dir: at.dir, source: source.value }, onStep);
    toast(`Installed ${root}. Nothing of it is switched on.`, depWarnings);
  };
  return (
    <FormDialog title="Install a package" verb="Install" onSubmit={install}>
      <Text label="Source" value={source} required first hint="A name from the catalog, a git URL or a path, as `oats install` takes it." />
      <Note>
        It is locked in <code>{at.dir}</code>. Installing switches nothing on, and approves nothing.
      </Note>
    </FormDialog>
  );
}

function details({ health, activation, operations, missingRequires, ...c }: InspectedCapability) {
  return {
    Health: health.detail && <Words text={health.detail} />,
    Lacks: missingRequires?.length && <Words text={missingRequires.map(({ id, remedy }) => `${id}: ${remedy}`).join("; ")} />,
    Activation: activation.provenance?.join(", ") || sentence(activation.reason ?? ""),
    Bindings: activation.declaredAt?.map(({ level, targets }) => `${targets?.map(targetWords).join(", ")} at ${level}`).join("; "),
    Settings: Object.entries(activation.settings ?? {})
      .map(([name, value]) => `${name} = ${typed(value)}`)
      .join(", "),
    Operations: operations?.map(({ name, kind }) => `${name} (${kind})`).join(", "),
    Package: joined(c.package, c.source),
    Folder: c.dir && <code>{c.dir}</code>,
  };
}

function Row({ capability: c, target, bind }: { capability: InspectedCapability; target: string; bind: (verb: Verb) => void }) {
  const { health, activation } = c;
  const verbs: Verb[] = activation.enabled ? ["Disable"] : ["Enable"];
  if (activation.declaredAt?.some(({ targets }) => targets?.includes(target))) verbs.unshift("Inherit");
  if (activation.enabled && c.declaredSettings) verbs.unshift("Configure");
  return (
    <li class="capability" aria-label={c.id}>
      <details>
        <summary>
          <span class="name">{harmless(c.id)}</span>
          {c.layer && <Badge>{c.layer}</Badge>}
          <span class="detail">{harmless(c.description ?? "")}</span>
        </summary>
        <Facts of={details(c)} />
      </details>
      <div class="cell">
        <Badge tone={health.status === HealthOK ? "good" : health.status === HealthUntrusted ? "warn" : "bad"}>
          {health.status === HealthOK ? "Healthy" : sentence(health.status)}
        </Badge>
        <small>{health.installed ? joined(sentence(c.origin ?? "installed"), c.version) : "Not installed"}</small>
      </div>
      <div class="cell">
        <Badge tone={activation.enabled ? "busy" : "neutral"}>{activation.enabled ? "On" : "Off"}</Badge>
        <small>{activation.target && `for ${targetWords(activation.target)}`}</small>
      </div>
      <div class="actions">
        {verbs.map((verb) => (
          <Button key={verb} onClick={() => bind(verb)}>
            {verb}
          </Button>
        ))}
      </div>
    </li>
  );
}

function List({ at }: { at: Workspace }) {
  const { host, dir } = at;
  const soul = useSignal("");
  const souls = useSouls(at);
  const types = useAsk(host, queries.ListTypes, { dir }, configEdited);
  const answer = useAsk(host, queries.Inspect, { dir, soul: soul.value, bundled: true }, configEdited);
  const target = soul.value ? `soul:${soul.value}` : "global";
  return (
    <>
      <Approvals at={at} />
      <div class="toolbar">
        <Select label="As seen by" value={soul} choices={[["", "All souls"], ...(souls.data ?? []).map(({ name }) => name)]} />
      </div>
      <Loaded answer={answer}>
        {(inspection) => (
          <>
            {inspection.problems
              ?.filter((problem) => !problem.capability)
              .map((problem) => (
                <Problem key={problem.message} of={problem} />
              ))}
            <div class="card">
              <div class="capability titles" aria-hidden>
                <span>Capability</span>
                <span>On the disk</span>
                <span>Activation</span>
              </div>
              <ul>
                {inspection.capabilities?.map((capability) => {
                  const context = {
                    at,
                    capability,
                    target,
                    inspection: { ...inspection, souls: souls.data ?? [] },
                    types: (types.data ?? []).map(({ name }) => name),
                  };
                  return (
                    <Row
                      key={capability.id}
                      capability={capability}
                      target={target}
                      bind={(verb) => openDialog(<Binding verb={verb} {...context} />)}
                    />
                  );
                })}
              </ul>
            </div>
          </>
        )}
      </Loaded>
    </>
  );
}

export function Capabilities() {
  const install = (
    <Button icon={Download} onClick={() => workspace.value && openDialog(<Install at={workspace.value} />)}>
      Install
    </Button>
  );
  return <WorkspacePage title="Capabilities" about="Skills, hooks and operations that souls can be given." view={List} actions={install} />;
}
