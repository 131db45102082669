import { ShieldCheck } from "lucide-preact";
import { ask, commands, give, queries } from "../bus/calls";
import type { TrustItem } from "../bus/contract";
import { configEdited, useQuery } from "../bus/useQuery";
import { Button, Facts } from "../parts/basics";
import { FormDialog, openDialog } from "../parts/dialogs";
import { Note } from "../parts/Problem";
import { harmless } from "../parts/text";
import type { Workspace } from "../state/workspaces";

function Approve({ at, item }: { at: Workspace; item: TrustItem }) {
  const approve = () => give(at.host, commands.Trust, { dir: at.dir, ids: [item.id], digest: item.digest });
  return (
    <FormDialog title={`Approve ${item.id}`} verb="Approve" onSubmit={approve}>
      <Facts of={{ Allows: harmless(item.grants), "Declared in": <code>{item.scope}</code>, "On the events": item.on?.join(", ") }} />
      <p class="muted">What you approve runs as you. The approval is for this machine, and ends when the content changes.</p>
    </FormDialog>
  );
}

/** What a workspace holds that waits for approval. */
export function Approvals({ at }: { at: Workspace }) {
  const list = useQuery({
    host: at.host,
    subject: at,
    load: () => ask(at.host, queries.ListTrust, { dir: at.dir }),
    when: (news) => configEdited(news) || news.settled?.service === "scheduler",
  });
  return (
    <>
      {list.data
        ?.filter((item) => !item.approved && !item.id.startsWith("harness:"))
        .map((item) => (
          <Note
            key={item.id + item.scope}
            warn
            action={
              <Button icon={ShieldCheck} label={`Review ${item.id}`} onClick={() => openDialog(<Approve at={at} item={item} />)}>
                Review
              </Button>
            }
          >
            <strong>{harmless(item.id)}</strong>{" "}
            {item.changed ? "has changed since you approved it." : "does nothing until you approve it."}
          </Note>
        ))}
    </>
  );
}
