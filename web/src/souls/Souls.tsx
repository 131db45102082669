import { useSignal } from "@preact/signals";
import { CalendarClock, Plus, Rocket, Sparkles } from "lucide-preact";
import { commands, give, queries } from "../bus/calls";
import { type InspectedSoul, KindPersistent, WorkWorktree } from "../bus/contract";
import type { OnStep } from "../bus/socket";
import { configEdited, useAsk } from "../bus/useQuery";
import { JobForm } from "../jobs/JobForm";
import { Badge, Button, Card, Empty, Facts } from "../parts/basics";
import { FormDialog, openDialog } from "../parts/dialogs";
import { Area, Check, entry, filled, Text } from "../parts/fields";
import { WorkspacePage } from "../parts/Page";
import { Loaded, Problem } from "../parts/Problem";
import { moveFocus } from "../parts/Tabs";
import { dirname, harmless } from "../parts/text";
import { toast } from "../parts/toasts";
import { useFields } from "../state/drafts";
import { stored } from "../state/stored";
import { type Workspace, workspace } from "../state/workspaces";
import { Launch, RuntimeField } from "./Launch";
import { SoulEditor } from "./SoulEditor";
import { Approvals } from "./Trust";

export const chosenSoul = stored(sessionStorage, "soul", "");

function NewSoul({ at }: { at: Workspace }) {
  const values = useFields(["soul", at]);
  const local = useSignal(false);
  const create = async (onStep: OnStep, isOpen: () => boolean) => {
    const request = { ...filled(values.value), dir: at.dir, work: WorkWorktree, local: local.value };
    const { agent, warnings } = await give(at.host, commands.Create, request, onStep);
    if (isOpen()) chosenSoul.value = agent;
    toast(`Created the soul ${agent}.`, warnings);
  };
  return (
    <FormDialog title="New soul" verb="Create" onSubmit={create}>
      <div class="pairs">
        <Text label="Name" value={entry(values, "name")} required first placeholder="reviewer" />
        <RuntimeField value={entry(values, "runtime")} />
      </div>
      <Text label="Description" value={entry(values, "description")} />
      <Area
        label="Instructions"
        value={entry(values, "instructions")}
        rows={6}
        mono
        hint="They become its AGENTS.md. Each of its instances gets its own work tree."
      />
      <Check label="Keep it on this machine, out of git" value={local} />
    </FormDialog>
  );
}

const newSoul = () => workspace.value && openDialog(<NewSoul at={workspace.value} />);

function Detail({ at, soul: { name, agentsRoot } }: { at: Workspace; soul: InspectedSoul }) {
  const selector = { dir: at.dir, soul: name, agentsRoot };
  const inspection = useAsk(at.host, queries.Inspect, selector, (news) => configEdited(news) || news.settled?.service === "lifecycle");
  const home = { host: at.host, dir: agentsRoot ? dirname(agentsRoot) : at.dir };
  const actions = (
    <>
      <Button icon={CalendarClock} onClick={() => openDialog(<JobForm at={home} start={{ agent: name }} />)}>
        Schedule
      </Button>
      <Button kind="primary" icon={Rocket} onClick={() => openDialog(<Launch at={home} soul={name} />)}>
        Launch
      </Button>
    </>
  );
  return (
    <div class="stack">
      <Loaded answer={inspection}>
        {({ souls, capabilities, problems }) => {
          const soul = souls?.find((one) => one.name === name && one.instructions) ?? souls?.find((one) => one.name === name);
          return (
            soul && (
              <>
                <Card title={harmless(name)} actions={actions}>
                  <Facts
                    of={{
                      Type: soul.type,
                      "Works in": soul.work,
                      Repository: soul.repo,
                      Instances: soul.instances?.join(", ") || "None",
                      Folder: <code>{soul.dir}</code>,
                      Capabilities:
                        capabilities
                          ?.filter((c) => c.activation.enabled)
                          .map((c) => c.id)
                          .join(", ") || "None",
                    }}
                  />
                </Card>
                {problems?.map((problem) => (
                  <Problem key={problem.message} of={problem} />
                ))}
                <SoulEditor host={at.host} selector={selector} soul={soul} />
              </>
            )
          );
        }}
      </Loaded>
    </div>
  );
}

function List({ at }: { at: Workspace }) {
  const inspection = useAsk(at.host, queries.Inspect, { dir: at.dir }, configEdited);
  return (
    <>
      <Approvals at={at} />
      <Loaded answer={inspection}>
        {(data) => {
          const souls = data.souls ?? [];
          const chosen =
            souls.find((soul) => soul.dir === chosenSoul.value) ?? souls.find((soul) => soul.name === chosenSoul.value) ?? souls[0];
          if (!chosen) {
            return (
              <Empty
                icon={Sparkles}
                title="No souls here yet"
                actions={
                  <Button kind="primary" icon={Plus} onClick={newSoul}>
                    Create a soul
                  </Button>
                }
              >
                A soul is a specialist kept in git: its instructions, its skills and what it has learnt.
              </Empty>
            );
          }
          return (
            <div class="master-detail">
              <ul class="card picker" aria-label="Souls" onKeyDown={(event) => moveFocus(event, "button", ["ArrowUp", "ArrowDown"])}>
                {souls.map((soul) => (
                  <li key={soul.dir}>
                    <button type="button" aria-current={soul === chosen} onClick={() => (chosenSoul.value = soul.dir)}>
                      <span class="name">{harmless(soul.name)}</span>
                      {soul.kind !== KindPersistent && <Badge>{soul.kind}</Badge>}
                      <span class="detail">{harmless(soul.description ?? "")}</span>
                    </button>
                  </li>
                ))}
              </ul>
              <Detail key={chosen.dir} at={at} soul={chosen} />
            </div>
          );
        }}
      </Loaded>
    </>
  );
}

export const Souls = () => (
  <WorkspacePage
    title="Souls"
    about="The specialists that agents are made from."
    view={List}
    actions={
      <Button icon={Plus} onClick={newSoul}>
        New soul
      </Button>
    }
  />
);
