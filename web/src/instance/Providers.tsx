// The views and actions that the providers of the layers declare. Nothing here knows a provider.
import { Blocks, RefreshCw } from "lucide-preact";
import { ask, commands, give, queries } from "../bus/calls";
import {
  type InspectedCapability,
  type InspectedOperation,
  type Inspection,
  OperationView,
  type Selector,
  type View,
} from "../bus/contract";
import type { OnStep } from "../bus/socket";
import { about, configEdited, useAsk, useQuery } from "../bus/useQuery";
import { Badge, Button, Card, Empty, Plain } from "../parts/basics";
import { Dialog, FormDialog, openDialog } from "../parts/dialogs";
import { type Cell, entry, filled, Text } from "../parts/fields";
import { Markdown } from "../parts/Markdown";
import { Loaded, Words } from "../parts/Problem";
import { harmless, sentence } from "../parts/text";
import { toast } from "../parts/toasts";
import { useFields } from "../state/drafts";
import { go } from "../state/route";

/** An operation, with the layer:name by which it is run. */
export type Declared = InspectedOperation & { id: string };

interface Target {
  host: string;
  selector: Selector;
  instance?: string;
}

export const providersOf = (inspection: Inspection) =>
  (inspection.capabilities ?? []).filter((c) => c.layer && c.activation.enabled && c.operations?.length);
export const operationsOf = (c: InspectedCapability): Declared[] =>
  (c.operations ?? []).map((op) => ({ ...op, id: `${c.layer}:${op.name}` }));

export function Arguments({ operation, values }: { operation: Declared; values: Cell<Record<string, string>> }) {
  return (
    <>
      {operation.args?.map(({ name, required, description }, i) => (
        <Text
          key={name}
          label={sentence(name) + (required ? "" : " (optional)")}
          value={entry(values, name)}
          required={required}
          hint={description}
          first={i === 0}
        />
      ))}
    </>
  );
}

function Documents({ view }: { view: View }) {
  return (
    <>
      {view.summary && <p>{harmless(view.summary)}</p>}
      {view.documents?.map(({ label, kind, path, text }, i) => (
        <div key={i} class="document">
          <h3 title={path}>{harmless(label)}</h3>
          {text ? (
            kind === "markdown" ? (
              <Markdown text={text} />
            ) : (
              <Plain text={text} />
            )
          ) : (
            <p class="muted">
              {path && text === undefined ? (
                <>
                  No text. <code>{path}</code>
                </>
              ) : (
                "Empty."
              )}
            </p>
          )}
        </div>
      ))}
    </>
  );
}

function LiveView({ operation, host, selector, instance }: Target & { operation: Declared }) {
  const load = async () => (await ask(host, queries.ViewOperation, { ...selector, operation: operation.id })).result as View;
  const view = useQuery({
    host,
    subject: [selector, operation.id],
    load,
    when: (news) => news.settled?.command === commands.RunOperation.name || about(instance ?? "")(news),
  });
  return (
    <div class="view">
      <div class="toolbar">
        <p>
          <strong>{sentence(operation.name)}</strong> <span class="muted">{operation.description}</span>
        </p>
        <Button kind="quiet" icon={RefreshCw} label={`Refresh ${operation.id}`} onClick={view.reload} />
      </div>
      <Loaded answer={view}>{(data) => <Documents view={data} />}</Loaded>
    </div>
  );
}

function Run({ operation, host, selector }: Target & { operation: Declared }) {
  const values = useFields(["operation", host, selector, operation.id]);
  const isView = operation.kind === OperationView;
  const run = async (onStep: OnStep, isOpen: () => boolean) => {
    const request = { ...selector, operation: operation.id, args: filled(values.value) };
    const { result } = await (isView ? ask(host, queries.ViewOperation, request) : give(host, commands.RunOperation, request, onStep));
    if (!isView) toast(`${operation.id} succeeded: ${JSON.stringify(result).slice(0, 300)}`);
    else if (isOpen())
      openDialog(
        <Dialog title={operation.id}>
          <div class="body">
            <Documents view={result as View} />
          </div>
        </Dialog>,
      );
  };
  return (
    <FormDialog title={`Run ${operation.id}`} verb={isView ? "Show" : "Run"} onSubmit={run}>
      <p>{operation.description ?? "Its provider does not describe it."}</p>
      <Arguments operation={operation} values={values} />
    </FormDialog>
  );
}

function Provider({ capability, ...target }: Target & { capability: InspectedCapability }) {
  const all = operationsOf(capability);
  const live = all.filter((op) => op.available && op.kind === OperationView && !op.args?.some((arg) => arg.required));
  const buttons = all
    .filter((op) => !live.includes(op) || op.args?.length)
    .map((op) => (
      <Button key={op.id} disabled={!op.available} onClick={() => openDialog(<Run operation={op} {...target} />)}>
        {sentence(op.name)}…
      </Button>
    ));
  const reasons = new Set(all.flatMap((op) => op.reason ?? []));
  return (
    <Card
      title={
        <>
          {sentence(capability.layer ?? "")} <Badge>{capability.id}</Badge>
        </>
      }
      actions={buttons}
    >
      {[...reasons].map((reason) => (
        <p key={reason} class="muted">
          <Words text={sentence(reason)} />
        </p>
      ))}
      {live.map((op) => (
        <LiveView key={op.id} operation={op} {...target} />
      ))}
      {live.length + reasons.size === 0 && <p class="muted">{capability.description}</p>}
    </Card>
  );
}

export function Providers(target: Target) {
  const { host, selector } = target;
  const inspection = useAsk(host, queries.Inspect, selector, configEdited);
  return (
    <Loaded answer={inspection}>
      {(data) =>
        providersOf(data).length > 0 ? (
          providersOf(data).map((c) => <Provider key={c.id} capability={c} {...target} />)
        ) : (
          <Empty icon={Blocks} title="No views or actions" actions={<Button onClick={() => go("capabilities")}>See capabilities</Button>}>
            They come from the providers of knowledge, messaging and tasks that were on at the spawn.
          </Empty>
        )
      }
    </Loaded>
  );
}
