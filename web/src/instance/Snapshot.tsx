import { queries } from "../bus/calls";
import type { Snapshot as Given } from "../bus/contract";
import { configEdited, useAsk } from "../bus/useQuery";
import { Badge, Card, Facts, Plain } from "../parts/basics";
import { Markdown } from "../parts/Markdown";
import { Loaded, Note } from "../parts/Problem";
import { count, joined, typed } from "../parts/text";
import { When } from "../parts/When";
import type { Instance } from "../state/roster";

export function Task({ instance: { host, home } }: { instance: Instance }) {
  const task = useAsk(host, queries.Browse, { home, path: "TASK.md" });
  return (
    <Loaded answer={task}>
      {({ text = "" }) => (
        <Card>
          <Markdown text={text} />
        </Card>
      )}
    </Loaded>
  );
}

function Drift({ drift }: Pick<Given, "drift">) {
  if (!drift?.length) return <Note>No drift: a spawn would give the same capabilities now.</Note>;
  return (
    <Card
      title={
        <>
          Drift <Badge tone="warn">{count(drift.length, "difference")}</Badge>
        </>
      }
    >
      {drift.map((one) => (
        <div key={one.id + one.field} class="document">
          <h3>
            {one.id}: {one.field}
          </h3>
          <Facts of={{ "At its spawn": <code>{typed(one.snapshot)}</code>, "The config now": <code>{typed(one.config)}</code> }} />
        </div>
      ))}
    </Card>
  );
}

/** What the instance was given at its spawn, and how the config has moved on. */
export function Snapshot({ instance }: { instance: Instance }) {
  const { host, home } = instance;
  const inspection = useAsk(host, queries.Inspect, { home }, configEdited);
  return (
    <Loaded answer={inspection}>
      {({ snapshot }) =>
        snapshot && (
          <>
            <Drift drift={snapshot.drift} />
            <Card title="At its spawn">
              <Facts
                of={{
                  Spawned: <When at={snapshot.createdAt} />,
                  Soul: snapshot.agent,
                  Parent: instance.parent,
                  Runtime: joined(snapshot.runtime, snapshot.model),
                  Permissions: snapshot.yolo && "Acts without asking",
                  Work: joined(instance.work, instance.branch),
                  Home: <code>{home}</code>,
                  Capabilities: snapshot.capabilities?.map(({ id, layer }) => id + (layer ? ` (${layer})` : "")).join(", ") || "None",
                }}
              />
            </Card>
            {snapshot.instructions?.text && (
              <Card title="Composed instructions">
                <Plain text={snapshot.instructions.text} />
              </Card>
            )}
          </>
        )
      }
    </Loaded>
  );
}
