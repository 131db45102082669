// What a job does: the fields of each kind, and the part of the definition that they make.
import { queries } from "../bus/calls";
import { type Action, JobCommand, JobNotify, JobOperation, JobSpawn, JobWake, JobWebhook, OperationAction } from "../bus/contract";
import { useAsk } from "../bus/useQuery";
import { Arguments, operationsOf, providersOf } from "../instance/Providers";
import { Area, type Cell, cell, type Choice, entry, filled, Select, Text } from "../parts/fields";
import { Note, Problem } from "../parts/Problem";
import { soulChoices, useSouls } from "../souls/Launch";
import { instances } from "../state/roster";
import type { Workspace } from "../state/workspaces";

type Values = Cell<Record<string, string>>;

interface Props {
  at: Workspace;
  trigger: boolean;
  values: Values;
  args: Values;
}

const kinds: Choice[] = [
  [JobSpawn, "Launch an agent"],
  [JobOperation, "Run a provider's operation"],
  [JobWake, "Send a message to an agent"],
  [JobCommand, "Run an oats command"],
];
const triggerKinds: Choice[] = [
  [JobNotify, "Raise a desktop notice"],
  [JobWebhook, "Post to a webhook"],
];

function InstanceField({ at, trigger, values }: Props) {
  const here = [...instances.value.values()]
    .filter((i) => i.host === at.host && i.workspace === at.dir)
    .map((i): Choice => [i.home, i.name]);
  return (
    <Select
      label="Agent"
      value={entry(values, "home")}
      required={!trigger}
      choices={trigger ? [["", "The one that the event is about"], ...here] : here}
    />
  );
}

function OperationFields(props: Props) {
  const { at, values, args } = props;
  const selector = values.value.home ? { home: values.value.home } : { dir: at.dir, soul: values.value.soul };
  const inspection = useAsk(at.host, queries.Inspect, selector);
  // Arguments need a command line, and that needs an agent.
  const offered = (inspection.data ? providersOf(inspection.data).flatMap(operationsOf) : []).filter(
    (op) => op.kind === OperationAction && (selector.home || !op.args?.some((arg) => arg.required)),
  );
  const chosen = offered.find((op) => op.id === values.value.operation);
  const operation = cell(
    () => values.value.operation ?? "",
    (id) => {
      values.value = { ...values.value, operation: id };
      args.value = {};
    },
  );
  return (
    <>
      <div class="pairs">
        <InstanceField {...props} />
        <Select label="Operation" value={operation} required choices={offered.map((op) => op.id)} hint={chosen?.description} />
      </div>
      {inspection.failure && <Problem of={inspection.failure} />}
      {inspection.data && offered.length === 0 && <Note>No provider that is on here declares an action.</Note>}
      {chosen && selector.home && chosen.reason && <Note warn>{chosen.reason}</Note>}
      {chosen && selector.home && <Arguments operation={chosen} values={args} />}
    </>
  );
}

export function ActionFields(props: Props) {
  const { at, trigger, values } = props;
  const souls = useSouls(at);
  const fields = {
    [JobSpawn]: (
      <>
        <Select label="Soul" value={entry(values, "agent")} required choices={soulChoices(souls.data)} />
        <Area label="Task" value={entry(values, "task")} required rows={3} />
      </>
    ),
    [JobOperation]: <OperationFields {...props} />,
    [JobWake]: (
      <>
        <InstanceField {...props} />
        <Area label="Message" value={entry(values, "message")} required rows={3} />
      </>
    ),
    [JobCommand]: (
      <Area
        label="Command"
        value={entry(values, "argv")}
        required
        mono
        placeholder={"oats\nstatus"}
        hint="One argument a line. No shell reads them."
      />
    ),
    [JobNotify]: <Text label="Message (optional)" value={entry(values, "message")} />,
    [JobWebhook]: <Text label="URL" value={entry(values, "url")} required hint="For one that holds a secret, write env:NAME." />,
  }[values.value.kind ?? ""];
  return (
    <>
      <Select label="Action" value={entry(values, "kind")} choices={trigger ? [...kinds, ...triggerKinds] : kinds} />
      {fields}
    </>
  );
}

export function actionOf(values: Record<string, string>, args: Record<string, string>, before: Action): Action {
  const { kind, agent, task, operation = "", home = "", message = "", argv = "", url } = values;
  const given = Object.entries(filled(args)).flatMap(([name, value]) => ["--arg", `${name}=${value}`]);
  switch (kind) {
    case JobSpawn:
      return { kind, agent, task };
    case JobOperation:
      // A definition has no place for an operation's arguments.
      return given.length > 0 && home
        ? { kind: JobCommand, argv: ["oats", "operation", "run", operation, "--home", home, ...given] }
        : { kind, operation, home };
    case JobWake:
      return { kind, home, message };
    case JobCommand:
      // An argument may itself hold a line break, so one that was not touched stays as it is.
      return { kind, argv: argv === before.argv?.join("\n") ? before.argv : argv.split("\n").filter(Boolean) };
    default:
      return kind === JobWebhook ? { kind, url } : { kind, message };
  }
}
