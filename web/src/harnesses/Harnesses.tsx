import { useSignal } from "@preact/signals";
import { History } from "lucide-preact";
import { queries } from "../bus/calls";
import { type HarnessInfo, TypeSessionExited, TypeSpawned } from "../bus/contract";
import type { News } from "../bus/socket";
import { useAsk } from "../bus/useQuery";
import { Badge, Button, Card, Empty, Facts } from "../parts/basics";
import { WorkspacePage } from "../parts/Page";
import { Loaded, Words } from "../parts/Problem";
import { Tabs } from "../parts/Tabs";
import { harmless, joined, sentence, size } from "../parts/text";
import { When } from "../parts/When";
import { openInstance } from "../state/layout";
import { instances, keyOf } from "../state/roster";
import type { Workspace } from "../state/workspaces";
import { Plugins, Settings } from "./Settings";

const Status = ({ of }: { of: HarnessInfo }) => (
  <Badge tone={of.status === "available" ? "good" : of.status === "missing" ? "neutral" : "bad"}>{of.status}</Badge>
);

function Installed({ at: { host, dir } }: { at: Workspace }) {
  const name = useSignal("");
  const list = useAsk(host, queries.ListHarnesses, { dir, noModels: true });
  return (
    <Loaded answer={list}>
      {({ harnesses }) => {
        const all = harnesses ?? [];
        const chosen = all.find((one) => one.name === name.value) ?? all.find((one) => one.status === "available") ?? all[0];
        const of = { host, harness: { dir, runtime: chosen?.name ?? "" } };
        return (
          chosen && (
            <div class="master-detail">
              <ul class="card picker" aria-label="Harnesses">
                {all.map((one) => (
                  <li key={one.name}>
                    <button type="button" aria-current={one === chosen} onClick={() => (name.value = one.name)}>
                      <span class="name">{one.name}</span>
                      <Status of={one} />
                      <span class="detail">{one.version}</span>
                    </button>
                  </li>
                ))}
              </ul>
              <div class="stack" key={chosen.name}>
                <Card title={chosen.name}>
                  <Facts
                    of={{
                      Status: <Status of={chosen} />,
                      Version: chosen.version,
                      Program: chosen.path && <code>{chosen.path}</code>,
                      Why: chosen.reason && <Words text={sentence(chosen.reason)} />,
                      Remedy: chosen.remedy && <Words text={chosen.remedy} />,
                    }}
                  />
                </Card>
                {chosen.status === "available" && (
                  <>
                    <Plugins {...of} />
                    <Settings {...of} />
                  </>
                )}
              </div>
            </div>
          )
        );
      }}
    </Loaded>
  );
}

const cameOrWent = ({ event }: News) => event?.type === TypeSpawned || event?.type === TypeSessionExited;

function Conversations({ at: { host, dir } }: { at: Workspace }) {
  const list = useAsk(host, queries.SessionHistory, { dir, recursive: true, limit: 200 }, cameOrWent);
  return (
    <Loaded answer={list}>
      {({ conversations, total }) =>
        conversations?.length ? (
          <div class="card">
            <ul>
              {conversations.map(({ id, title, runtime, updatedAt, bytes, owner, transcript }) => {
                const key = keyOf(host, owner?.home ?? "");
                return (
                  <li key={transcript} class="item">
                    <div>
                      <p class="name">{harmless(title) || "Untitled"}</p>
                      <p class="detail" title={transcript}>
                        {joined(runtime, size(bytes), id)}
                      </p>
                    </div>
                    <When at={updatedAt} />
                    {instances.value.has(key) && <Button onClick={() => openInstance(key)}>Open {owner?.instance}</Button>}
                  </li>
                );
              })}
            </ul>
            {total > conversations.length && <p class="hint">These are the latest of {total}.</p>}
          </div>
        ) : (
          <Empty icon={History} title="No conversations">
            Those that a harness began in this workspace appear here, with OATS or without.
          </Empty>
        )
      }
    </Loaded>
  );
}

const views = ["Settings", "History"] as const;

function Both({ at }: { at: Workspace }) {
  const view = useSignal<(typeof views)[number]>("Settings");
  return (
    <>
      <Tabs label="Harnesses" names={views} value={view} />
      {view.value === "Settings" ? <Installed at={at} /> : <Conversations at={at} />}
    </>
  );
}

export const Harnesses = () => (
  <WorkspacePage title="Harnesses" about="The programs that agents run in, and their conversations." view={Both} />
);
