import { signal, useComputed } from "@preact/signals";
import { ChevronDown, ChevronRight, Plus, Server } from "lucide-preact";
import { useEffect } from "preact/hooks";
import { links } from "../bus/socket";
import { Badge, Button, Search } from "../parts/basics";
import { openDialog } from "../parts/dialogs";
import { Problem } from "../parts/Problem";
import { moveFocus } from "../parts/Tabs";
import { basename, classes, harmless, matches } from "../parts/text";
import { Launch } from "../souls/Launch";
import { activeKey, openInstance } from "../state/layout";
import { type Grove, groves } from "../state/lineage";
import { type Instance, instances, needing, surveyed } from "../state/roster";
import { stored } from "../state/stored";
import { hostName } from "../state/workspaces";
import { Dot, stateTone, stateWords } from "./State";

const search = signal("");
const folded = stored<string[]>(sessionStorage, "folded", []);

/** At first only the rows that fill a screen are drawn. The rest follow once those are painted. */
const rowLimit = signal(40);

/** The lists are each one stop for Tab, and the arrows move within. */
function onKeyDown(event: KeyboardEvent) {
  const item = event.target as HTMLElement;
  const folds = { ArrowLeft: "true", ArrowRight: "false" }[event.key];
  if (event.key === "Enter" || event.key === " " || (folds && item.ariaExpanded === folds)) {
    event.preventDefault();
    item.click();
  }
  moveFocus(event, "[role=treeitem]", ["ArrowUp", "ArrowDown"]);
}

function Row({ instance, level, stop, urgent }: { instance: Instance; level: number; stop?: boolean; urgent?: boolean }) {
  const { key } = instance;
  const selected = useComputed(() => activeKey.value === key).value;
  const detail = (urgent && (instance.problem ?? instance.reason)) || instance.task || instance.soul;
  return (
    <div
      role="treeitem"
      class={classes("row", level > 2 && "child")}
      style={{ "--depth": Math.max(0, Math.min(level, 8) - 2) }}
      aria-level={level}
      aria-selected={selected}
      tabIndex={stop ? 0 : -1}
      onClick={() => openInstance(key)}
    >
      <Dot of={instance} />
      <span class="name">{harmless(instance.name)}</span>
      <span class={`state ${stateTone(instance)}`}>{stateWords(instance)}</span>
      <span class="detail">{harmless(detail)}</span>
    </div>
  );
}

function Trees({ grove, first }: { grove: Grove; first: boolean }) {
  const open = search.value !== "" || !folded.value.includes(grove.key);
  const fold = () => (folded.value = open ? [...folded.value, grove.key] : folded.value.filter((key) => key !== grove.key));
  return (
    <>
      <div
        role="treeitem"
        class="grove"
        title={grove.workspace}
        aria-level={1}
        aria-expanded={open}
        aria-selected={false}
        tabIndex={first ? 0 : -1}
        onClick={fold}
      >
        {open ? <ChevronDown size={14} /> : <ChevronRight size={14} />}
        <span class="name">{harmless(basename(grove.workspace))}</span>
        {grove.host && (
          <Badge>
            <Server size={11} />
            {hostName(grove.host)}
          </Badge>
        )}
        <span class="count">{grove.rows.length}</span>
      </div>
      {open &&
        grove.rows.slice(0, rowLimit.value).map(({ instance, depth }) => <Row key={instance.key} instance={instance} level={depth + 2} />)}
    </>
  );
}

function NeedsYou() {
  if (needing.value.length === 0) return null;
  return (
    <section class="needs">
      <h2>
        Needs you <span class="count">{needing.value.length}</span>
      </h2>
      <div role="tree" aria-label="Needs you" onKeyDown={onKeyDown}>
        {needing.value.map((instance, i) => (
          <Row key={instance.key} instance={instance} level={1} stop={i === 0} urgent />
        ))}
      </div>
    </section>
  );
}

function Unreachable() {
  const problems = [...links.value].flatMap(([host, link]) => {
    const message = link.online ? surveyed.value.get(host)?.message : !link.local && (link.problem ?? "it is offline");
    return message ? [`${link.name}: ${message}`] : [];
  });
  return (
    <>
      {problems.map((message) => (
        <Problem key={message} of={{ message }} />
      ))}
    </>
  );
}

export function Roster() {
  const all = [...instances.value.values()];
  useEffect(() => {
    if (all.length > 0) requestAnimationFrame(() => setTimeout(() => (rowLimit.value = Infinity)));
  }, [all.length > 0]);
  const found = groves(
    search.value ? all.filter((i) => matches(search.value, i.name, i.soul, i.task, stateWords(i), i.workspace, i.host)) : all,
  );
  return (
    <aside class="roster" aria-label="Roster">
      <header>
        <h1>Team</h1>
        <Button kind="primary" icon={Plus} onClick={() => openDialog(<Launch />)}>
          Launch
        </Button>
        <Search label="Filter agents" value={search} />
      </header>
      <div class="lists">
        <NeedsYou />
        {found.length > 0 && (
          <div role="tree" aria-label="Agents" onKeyDown={onKeyDown}>
            {found.map((grove, i) => (
              <Trees key={grove.key} grove={grove} first={i === 0} />
            ))}
          </div>
        )}
        {found.length === 0 && surveyed.value.has("") && (
          <p class="hint">
            {all.length > 0 ? "No agent matches." : "No agents yet. Those that you launch appear here, from any workspace."}
          </p>
        )}
        <Unreachable />
      </div>
    </aside>
  );
}
