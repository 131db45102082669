import { useSignal } from "@preact/signals";
import { ArchiveRestore } from "lucide-preact";
import { commands, give, queries } from "../bus/calls";
import type { Recovery } from "../bus/contract";
import type { OnStep } from "../bus/socket";
import { useAsk } from "../bus/useQuery";
import { Button, Empty, Facts, Search } from "../parts/basics";
import { FormDialog, openDialog } from "../parts/dialogs";
import { HostField, Page } from "../parts/Page";
import { Loaded } from "../parts/Problem";
import { Tabs } from "../parts/Tabs";
import { harmless } from "../parts/text";
import { toast } from "../parts/toasts";
import { When } from "../parts/When";
import { EventList } from "./EventList";

function Restore({ host, recovery }: { host: string; recovery: Recovery }) {
  const restore = async (onStep: OnStep) => {
    const { instance, warnings } = await give(host, commands.Restore, { id: recovery.id }, onStep);
    toast(`Restored the work in ${instance}.`, warnings);
  };
  return (
    <FormDialog title={`Restore ${recovery.instance}`} verb="Restore" onSubmit={restore}>
      <p>Launches an agent with this work as it was left.</p>
      <Facts
        of={{ Soul: recovery.agent, Branch: recovery.branch, Holds: recovery.classes?.join(", "), "Kept in": <code>{recovery.path}</code> }}
      />
    </FormDialog>
  );
}

function SavedWork({ host }: { host: string }) {
  const list = useAsk(host, queries.Recoveries, {}, (news) => news.settled?.service === "lifecycle");
  return (
    <Loaded answer={list}>
      {({ recoveries }) =>
        recoveries?.length ? (
          <ul class="card">
            {recoveries.map((recovery) => (
              <li key={recovery.id} class="item">
                <div>
                  <p class="name">{harmless(recovery.instance)}</p>
                  <p class="detail">{recovery.problem ?? recovery.classes?.join(", ")}</p>
                </div>
                <When at={recovery.createdAt} />
                <Button
                  icon={ArchiveRestore}
                  disabled={Boolean(recovery.problem)}
                  onClick={() => openDialog(<Restore host={host} recovery={recovery} />)}
                >
                  Restore
                </Button>
              </li>
            ))}
          </ul>
        ) : (
          <Empty icon={ArchiveRestore} title="No saved work">
            When an agent is retired with work that is not committed, that work is kept here.
          </Empty>
        )
      }
    </Loaded>
  );
}

const views = ["Timeline", "Saved work"] as const;

export function Activity() {
  const host = useSignal("");
  const search = useSignal("");
  const view = useSignal<(typeof views)[number]>("Timeline");
  return (
    <Page title="Activity" about="The latest 500 events, as they happen." actions={<HostField value={host} />}>
      <Tabs label="Activity" names={views} value={view} />
      {view.value === "Saved work" ? (
        <SavedWork host={host.value} />
      ) : (
        <>
          <Search label="Filter by agent, type or text" value={search} />
          <div class="card">
            <EventList host={host.value} limit={500} search={search.value} />
          </div>
        </>
      )}
    </Page>
  );
}
