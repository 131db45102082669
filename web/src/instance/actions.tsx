// What can be done to an instance. Each is one command, with a form where it needs a choice.
import { useSignal } from "@preact/signals";
import { commands, give, queries } from "../bus/calls";
import { CodeHistoryLost, LandUpToDate, type RetirePreview } from "../bus/contract";
import { toFailure } from "../bus/failure";
import type { OnStep } from "../bus/socket";
import { about, useAsk } from "../bus/useQuery";
import { Badge, Facts } from "../parts/basics";
import { dialogIsOpen, FormDialog, openDialog } from "../parts/dialogs";
import { Area, Check, Text } from "../parts/fields";
import { Loaded, Note } from "../parts/Problem";
import { harmless, joined, sentence } from "../parts/text";
import { attempt, toast } from "../parts/toasts";
import { When } from "../parts/When";
import { drafts, useDraft } from "../state/drafts";
import { wantsFocus } from "../state/layout";
import type { Instance } from "../state/roster";

type Of = { instance: Instance };

async function start({ host, home }: Instance, fresh: boolean) {
  const { instance, resumed, warnings } = await give(host, commands.SessionStart, { home, fresh });
  toast(resumed ? `${instance} goes on with its conversation.` : `${instance} has started.`, warnings);
}

const StartAfresh = ({ instance, why }: Of & { why: string }) => (
  <FormDialog title={`Start ${instance.name} afresh`} verb="Start afresh" onSubmit={() => start(instance, true)}>
    <Note warn>{harmless(sentence(why))}</Note>
    <p>It can begin a new conversation, with its work as it is.</p>
  </FormDialog>
);

export const resume = (instance: Instance) =>
  attempt(async () => {
    wantsFocus.value = instance.key;
    await start(instance, false).catch((error: unknown) => {
      const { code, message } = toFailure(error);
      if (code !== CodeHistoryLost || dialogIsOpen()) throw error;
      openDialog(<StartAfresh instance={instance} why={message} />);
    });
  });

export const interrupt = ({ host, home, name }: Instance) =>
  attempt(async () => {
    const { interrupted } = await give(host, commands.Interrupt, { home });
    toast(interrupted ? `Interrupted ${name}.` : `${name} had no turn to interrupt.`);
  });

export function Messages({ instance: { host, home, name }, waiting }: Of & { waiting?: boolean }) {
  const list = useAsk(host, queries.ListMessages, { home }, about(name));
  const messages = (list.data?.messages ?? []).filter(({ status }) => !waiting || status === "queued" || status === "held").slice(-4);
  return messages.length === 0 ? null : (
    <ul class="messages" aria-label="Latest messages">
      {messages.map(({ message, status, summary, reason, queuedAt }) => (
        <li key={message}>
          <Badge tone={status === "taken" ? "good" : status === "dropped" || status === "unconfirmed" ? "bad" : "neutral"}>{status}</Badge>
          <span>{harmless(joined(summary, reason))}</span>
          <When at={queuedAt} />
        </li>
      ))}
    </ul>
  );
}

const messageTo = drafts("message", "");

function Send({ instance }: Of) {
  const { key, host, home } = instance;
  const message = useDraft(messageTo(key));
  const now = useSignal(false);
  const send = async () => {
    const { status, reason } = await message.spend((text) => give(host, commands.Send, { home, text, now: now.value }));
    toast(`The message to ${instance.name} is ${status}${reason ? `: ${reason}` : ""}.`);
  };
  return (
    <FormDialog title={`Send to ${instance.name}`} verb="Send" onSubmit={send}>
      <Area
        label="Message"
        value={message}
        required
        first
        hint="It waits for a safe moment, and never answers a dialog or breaks into what someone is typing."
      />
      <Check label="Steer the turn that is under way" value={now} />
      <Messages instance={instance} />
    </FormDialog>
  );
}

function Land({ instance: { host, home, name, branch } }: Of) {
  const into = useSignal("");
  const land = async (onStep: OnStep) => {
    const landed = await give(host, commands.Land, { home, into: into.value }, onStep);
    toast(
      landed.how === LandUpToDate ? `${landed.into} has all of ${landed.branch} already.` : `Landed ${landed.branch} in ${landed.into}.`,
      landed.warnings,
    );
  };
  return (
    <FormDialog title={`Land ${name}`} verb="Land" onSubmit={land}>
      <p>
        Merges the commits of <code>{branch}</code>. What is not committed stays in its work tree, and a conflict changes nothing.
      </p>
      <Text label="Into" value={into} first placeholder="The branch that it began from" />
    </FormDialog>
  );
}

function Stop({ instance: { host, home, name } }: Of) {
  return (
    <FormDialog title={`Stop ${name}`} verb="Stop" danger onSubmit={(onStep) => give(host, commands.SessionStop, { home }, onStep)}>
      <p>Ends the harness and all that it started. The instance and its work stay, and you can resume it.</p>
    </FormDialog>
  );
}

function consequences(preview: RetirePreview) {
  return {
    Session: preview.stopsSession && "Is stopped",
    "Unsaved work": preview.classes?.length ? `Is saved first: ${preview.classes.join(", ")}` : "There is none",
    "Work tree": preview.removesWorktree ? "Is removed" : "Stays as it is",
    Branch: preview.branch && `${preview.branch} ${preview.deletesBranch ? "is deleted" : "is kept"}`,
    "Retired first": preview.cascade?.join(", "),
    "Hooks of": preview.hooks?.join(", "),
  };
}

function Retire({ instance: { host, home, name, work, problem } }: Of) {
  const [deleteBranch, cascade, force] = [useSignal(false), useSignal(false), useSignal(false)];
  const request = { home, deleteBranch: deleteBranch.value, cascade: cascade.value, force: force.value };
  const preview = useAsk(host, queries.PreviewRetire, request);
  const retire = async (onStep: OnStep) => {
    const { workRecovery, warnings } = await give(host, commands.Retire, request, onStep);
    toast(`Retired ${name}.${workRecovery ? " Its unsaved work is under Activity, in Saved work." : ""}`, warnings);
  };
  return (
    <FormDialog title={`Retire ${name}`} verb="Retire" danger onSubmit={retire}>
      {problem && <Note warn>{problem}</Note>}
      <Loaded answer={preview}>{(data) => <Facts of={consequences(data)} />}</Loaded>
      {work === "worktree" && <Check label="Delete its branch" value={deleteBranch} />}
      <Check label="Also retire the agents attached to its work tree" value={cascade} />
      {problem && <Check label="Go on past clean-up that fails" value={force} />}
    </FormDialog>
  );
}

export const send = (instance: Instance) => openDialog(<Send instance={instance} />);
export const land = (instance: Instance) => openDialog(<Land instance={instance} />);
export const stop = (instance: Instance) => openDialog(<Stop instance={instance} />);
export const retire = (instance: Instance) => openDialog(<Retire instance={instance} />);
