import { useSignal } from "@preact/signals";
import { Check, CircleCheck, RotateCw, X } from "lucide-preact";
import { readReceipts, replay } from "../bus/calls";
import type { Receipt } from "../bus/contract";
import type { News, OnStep } from "../bus/socket";
import { useQuery } from "../bus/useQuery";
import { Badge, Button, Empty, Facts, Plain } from "../parts/basics";
import { FormDialog, openDialog } from "../parts/dialogs";
import { Check as Checkbox } from "../parts/fields";
import { HostField, Page } from "../parts/Page";
import { Loaded, Note, Words } from "../parts/Problem";
import { Tabs } from "../parts/Tabs";
import { harmless, joined, sentence } from "../parts/text";
import { toast } from "../parts/toasts";
import { When } from "../parts/When";

const tones = { succeeded: "good", failed: "bad", unconfirmed: "warn" } as const;

function Replay({ host, receipt }: { host: string; receipt: Receipt }) {
  const force = useSignal(false);
  const unconfirmed = receipt.status === "unconfirmed";
  const run = async (onStep: OnStep) => {
    await replay(host, { id: receipt.id, force: force.value }, onStep);
    toast(`The replay of ${receipt.command} succeeded.`);
  };
  return (
    <FormDialog title={`Replay ${receipt.command}`} verb="Replay" disabled={unconfirmed && !force.value} onSubmit={run}>
      <p>Runs this request again, as a new command that is linked to the first.</p>
      <Plain text={JSON.stringify(receipt.request, null, 2).slice(0, 4000)} />
      {unconfirmed && <Note warn>It is not known whether this had its effect. A replay may do it twice.</Note>}
      {unconfirmed && <Checkbox label="I have checked what it did" value={force} />}
    </FormDialog>
  );
}

function Steps({ steps }: Pick<Receipt, "steps">) {
  if (!steps?.length) return "It ended before its first step.";
  return (
    <ol class="steps">
      {steps.map(({ name, ms, error }, i) => (
        <li key={i} class={error ? "bad" : undefined}>
          {error ? <X size={14} /> : <Check size={14} />}
          {harmless(joined(name, error))}
          <span class="muted">{Math.round(ms)} ms</span>
        </li>
      ))}
    </ol>
  );
}

function Row({ host, receipt }: { host: string; receipt: Receipt }) {
  const { id, command, instance, status, error, replayedBy } = receipt;
  return (
    <li class="item receipt" aria-label={`${command} ${id}`}>
      <details>
        <summary>
          <span class="name">{harmless(joined(command, instance))}</span>
          <Badge tone={tones[status]}>{status}</Badge>
          {replayedBy && <Badge tone="good">replayed</Badge>}
          <span class="detail">{harmless(error?.message ?? "")}</span>
        </summary>
        <Facts
          of={{
            Error: error && <Words text={`${error.message} (${error.code})`} />,
            Remedy: error?.remedy && <Words text={sentence(error.remedy)} />,
            Steps: (error ?? receipt.steps) && <Steps steps={receipt.steps} />,
            Receipt: <code>{id}</code>,
            "Replay of": receipt.replayOf,
            "Replayed as": replayedBy,
            Recovered: receipt.recovered && "It was settled after a crash.",
          }}
        />
      </details>
      <When at={receipt.finishedAt} />
      {receipt.request !== undefined && !replayedBy && (
        <Button icon={RotateCw} onClick={() => openDialog(<Replay host={host} receipt={receipt} />)}>
          Replay
        </Button>
      )}
    </li>
  );
}

const views = ["Failed and unconfirmed", "All"] as const;

export function Receipts() {
  const host = useSignal("");
  const view = useSignal<(typeof views)[number]>(views[0]);
  const failed = view.value !== "All";
  const when = ({ settled }: News) =>
    settled !== undefined && (!failed || settled.status !== "succeeded" || settled.replayOf !== undefined);
  const list = useQuery({ host: host.value, subject: failed, load: () => readReceipts(host.value, { failed, limit: 100 }), when });
  return (
    <Page title="Receipts" about="How the latest 100 commands ended, whoever gave them." actions={<HostField value={host} />}>
      <Tabs label="Receipts" names={views} value={view} />
      <Loaded answer={list}>
        {(receipts) =>
          receipts.length > 0 ? (
            <ul class="card">
              {receipts.map((receipt) => (
                <Row key={receipt.id} host={host.value} receipt={receipt} />
              ))}
            </ul>
          ) : (
            <Empty icon={CircleCheck} title={failed ? "Nothing has failed" : "No commands yet"}>
              A command that fails is listed here with its steps, and can be replayed.
            </Empty>
          )
        }
      </Loaded>
    </Page>
  );
}
