import { Plus, Sprout } from "lucide-preact";
import { EventList } from "../activity/EventList";
import { outOfReach } from "../bus/socket";
import { Button, Card, Empty } from "../parts/basics";
import { openDialog } from "../parts/dialogs";
import { count } from "../parts/text";
import { ShortcutList } from "../shell/shortcuts";
import { Launch } from "../souls/Launch";
import { instances, needing, needsYou, surveyed } from "../state/roster";

function Counts() {
  const others = [...instances.value.values()].filter((i) => !needsYou(i) && !outOfReach(i.host));
  const busy = others.filter((i) => i.running && i.state !== "idle").length;
  const idle = others.filter((i) => i.state === "idle").length;
  const tiles = [
    ["Need you", needing.value.length, "warn"],
    ["Running", busy, "busy"],
    ["Idle", idle, "good"],
    ["Not running", others.length - busy - idle, "neutral"],
  ] as const;
  return (
    <dl class="tiles">
      {tiles.map(([label, number, tone]) => (
        <div key={label}>
          <dt>
            <span class={`dot ${tone}`} />
            {label}
          </dt>
          <dd>{number}</dd>
        </div>
      ))}
    </dl>
  );
}

const Recent = (
  <Card title="Latest activity" flush>
    <EventList host="" limit={8} />
  </Card>
);

/** What the workbench shows while no tab is open. */
export function Summary() {
  const all = [...instances.value.values()];
  const away = all.filter((i) => outOfReach(i.host)).length;
  if (!surveyed.value.has("")) return null;
  if (all.length === 0) {
    return (
      <Empty
        icon={Sprout}
        title="Launch your first agent"
        actions={
          <Button kind="primary" icon={Plus} onClick={() => openDialog(<Launch />)}>
            Launch an agent
          </Button>
        }
      >
        Each agent gets its own work tree and terminal, and goes on when you close this page. In a shell:{" "}
        <code>oats run "Fix the flaky test"</code>
      </Empty>
    );
  }
  return (
    <div class="page" tabIndex={0} role="group" aria-label="Summary">
      <div class="column">
        <header>
          <div>
            <h2 class="title">
              {needing.value.length > 0 ? `${count(needing.value.length, "agent")} waiting for you` : "Nobody is waiting for you"}
            </h2>
            <p class="muted">
              {count(all.length, "agent")} in {count(new Set(all.map((i) => i.host + i.workspace)).size, "workspace")}
              {away > 0 && `, ${away} out of reach`}. Choose one to open its terminal.
            </p>
          </div>
        </header>
        <Counts />
        {Recent}
        <Card title="Keyboard">
          <ShortcutList />
        </Card>
      </div>
    </div>
  );
}
