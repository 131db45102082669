import { signal } from "@preact/signals";
import { Archive, CircleStop, GitBranch, GitMerge, Hand, type LucideIcon, Play, Send } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useRef } from "preact/hooks";
import { EventList } from "../activity/EventList";
import { ask, queries } from "../bus/calls";
import { ModeRPC, TypeMessage } from "../bus/contract";
import { useQuery } from "../bus/useQuery";
import { Button } from "../parts/basics";
import { cell } from "../parts/fields";
import { Note, Problem } from "../parts/Problem";
import { Tabs } from "../parts/Tabs";
import { count, harmless, joined } from "../parts/text";
import { promptOf } from "../state/drafts";
import { useFocusWish } from "../state/layout";
import type { Instance } from "../state/roster";
import { byKey } from "../state/stored";
import { workspaceName } from "../state/workspaces";
import { StateBadge } from "../team/State";
import { screens } from "../terminal/screens";
import { TerminalView } from "../terminal/TerminalView";
import type { Draft } from "../terminal/upload";
import { interrupt, land, resume, retire, send, stop } from "./actions";
import { Changes } from "./Changes";
import { Conversation } from "./Conversation";
import { Files } from "./Files";
import { Providers } from "./Providers";
import { Snapshot, Task } from "./Snapshot";

const sections = ["Conversation", "Terminal", "Task", "Changes", "Files", "Providers", "Snapshot", "Events"] as const;
type Section = (typeof sections)[number];

const sectionOf = byKey(() => signal<Section | undefined>(undefined));
/** Whether each instance's session is a structured one, once that is known. */
const structuredOf = byKey(() => signal<boolean | undefined>(undefined));

/** Where the paths of dropped files go: the prompt box of a structured session, else the terminal. */
export function draftOf({ key }: Instance): Draft {
  if (structuredOf(key).value && sectionOf(key).value !== "Terminal") {
    const prompt = promptOf(key);
    return { ready: true, insert: (text) => Boolean((prompt.value = prompt.value.replace(/\S$/, "$& ") + text)) };
  }
  const screen = screens.get(key);
  return { ready: screen?.status.value?.inControl === true, insert: (text) => screen?.insert(text) === true };
}

export function actionsOf(instance: Instance): Array<[verb: string, icon: LucideIcon, act: (instance: Instance) => unknown]> {
  const all: ReturnType<typeof actionsOf> = [["Send", Send, send]];
  if (instance.state === "working") all.unshift(["Interrupt", Hand, interrupt]);
  if (instance.work === "worktree") all.push(["Land", GitMerge, land]);
  return [
    ...all,
    instance.running ? ["Stop", CircleStop, stop] : [instance.state === "not-launched" ? "Start" : "Resume", Play, resume],
    ["Retire", Archive, retire],
  ];
}

function Heading({ instance, queued }: { instance: Instance; queued: number | undefined }) {
  const { host, workspace, soul, runtime, model, branch } = instance;
  return (
    <div class="instance-heading">
      <h2>{harmless(instance.name)}</h2>
      <StateBadge of={instance} />
      <div class="actions">
        {actionsOf(instance).map(([verb, icon, act]) => (
          <Button key={verb} icon={icon} label={verb} onClick={() => act(instance)}>
            <span class="roomy">{verb}</span>
          </Button>
        ))}
      </div>
      <p class="muted">
        {harmless(
          joined(
            `${soul} in ${workspaceName({ host, dir: workspace })}`,
            runtime,
            model,
            queued ? `${count(queued, "message")} waiting` : "",
          ),
        )}
        {branch && (
          <>
            <GitBranch size={12} />
            {harmless(branch)}
          </>
        )}
      </p>
    </div>
  );
}

function Scrolling({ instance, children }: { instance: Instance; children: ComponentChildren }) {
  const element = useRef<HTMLDivElement>(null);
  useFocusWish(instance.key, () => element.current?.focus());
  return (
    <div ref={element} class="scroll" tabIndex={0}>
      {children}
    </div>
  );
}

function content(section: Section, instance: Instance, structured: boolean): ComponentChildren {
  const scrolling = (view: ComponentChildren) => (
    <Scrolling key={section} instance={instance}>
      {view}
    </Scrolling>
  );
  switch (section) {
    case "Conversation":
      return <Conversation instance={instance} />;
    case "Terminal":
      return <TerminalView instance={instance} observe={structured} />;
    case "Task":
      return scrolling(<Task instance={instance} />);
    case "Changes":
      return scrolling(<Changes instance={instance} />);
    case "Files":
      return scrolling(<Files instance={instance} />);
    case "Providers":
      return scrolling(<Providers host={instance.host} selector={{ home: instance.home }} instance={instance.name} />);
    case "Snapshot":
      return scrolling(<Snapshot instance={instance} />);
    case "Events":
      return scrolling(
        <div class="card">
          <EventList host={instance.host} instance={instance.name} home={instance.home} limit={200} />
        </div>,
      );
  }
}

export function InstanceView({ instance }: { instance: Instance }) {
  const { key, host, home, pid, reason, problem, state } = instance;
  const structured = structuredOf(key);
  const session = useQuery({
    host,
    subject: [home, pid],
    load: async () => {
      const info = await ask(host, queries.InspectSession, { home });
      structured.value = info.mode === ModeRPC;
      return info;
    },
    when: ({ event }) => event?.subject === instance.name && event.type.startsWith(`${TypeMessage}.`),
  });
  const names = sections.slice(structured.value ? 0 : 1);
  // A namesake that was retired may have left a choice that this instance does not offer.
  const section = names.find((name) => name === sectionOf(key).value) ?? (structured.value ? "Conversation" : "Terminal");
  const chosen = cell(
    () => section,
    (name) => (sectionOf(key).value = name),
  );
  return (
    <>
      <Heading instance={instance} queued={session.data?.queued} />
      <Tabs label={`Views of ${instance.name}`} names={names} value={chosen} />
      {problem && <Problem of={{ message: problem }} />}
      {session.failure && !problem && <Problem of={session.failure} />}
      <div class="section" role="tabpanel" aria-label={section}>
        {(structured.value !== undefined || session.failure) && content(section, instance, structured.value === true)}
      </div>
      {reason && state === "error" && <Note warn>{harmless(reason)}</Note>}
    </>
  );
}
