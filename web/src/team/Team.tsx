import { useEffect } from "preact/hooks";
import { classes } from "../parts/text";
import { closeTab, type Layout, layout, panes, resizeSplit, shareLimits, showsRoster, type Split } from "../state/layout";
import { instances, surveyed } from "../state/roster";
import { PaneView } from "./PaneView";
import { Roster } from "./Roster";

function Separator({ split }: { split: Split }) {
  const across = split.direction === "row";
  const drag = (event: PointerEvent & { currentTarget: HTMLElement }) => {
    const box = event.currentTarget.parentElement?.getBoundingClientRect();
    if (!box || !event.currentTarget.hasPointerCapture(event.pointerId)) return;
    resizeSplit(split.id, 100 * (across ? (event.clientX - box.left) / box.width : (event.clientY - box.top) / box.height));
  };
  const nudge = (event: KeyboardEvent) => {
    const [less, more] = across ? (["ArrowLeft", "ArrowRight"] as const) : (["ArrowUp", "ArrowDown"] as const);
    const share = { [less]: split.share - 5, [more]: split.share + 5, Home: shareLimits.min, End: shareLimits.max, Enter: 50 }[event.key];
    if (share === undefined) return;
    event.preventDefault();
    resizeSplit(split.id, share);
  };
  return (
    <div
      role="separator"
      class="separator"
      tabIndex={0}
      aria-label="Resize the panes"
      aria-orientation={across ? "vertical" : "horizontal"}
      aria-valuenow={Math.round(split.share)}
      aria-valuemin={shareLimits.min}
      aria-valuemax={shareLimits.max}
      onPointerDown={(event) => event.currentTarget.setPointerCapture(event.pointerId)}
      onPointerMove={drag}
      onKeyDown={nudge}
      onDblClick={() => resizeSplit(split.id, 50)}
    />
  );
}

function Part({ node }: { node: Layout }) {
  if (!("parts" in node)) return <PaneView key={node.id} pane={node} />;
  return (
    <div
      class={`split ${node.direction === "row" ? "across" : "down"}`}
      style={{ "--first": `${node.share}fr`, "--second": `${100 - node.share}fr` }}
    >
      <Part node={node.parts[0]} />
      <Separator split={node} />
      <Part node={node.parts[1]} />
    </div>
  );
}

/** Closes the tab of an instance once its host has said that it is gone. */
function RetiredTabs() {
  const gone = panes.value
    .flatMap((pane) => pane.tabs)
    .filter((key) => {
      const [host] = JSON.parse(key) as [string, string];
      return !instances.value.has(key) && surveyed.value.has(host) && !surveyed.value.get(host);
    });
  useEffect(() => gone.forEach(closeTab), [gone.join()]);
  return null;
}

const Workbench = () => (
  <div class="workbench">
    <h1 class="unseen narrow-only">Open agents</h1>
    <Part node={layout.value} />
  </div>
);

export function Team() {
  return (
    <div class={classes("team", showsRoster.value && "shows-roster")}>
      <Roster />
      <Workbench />
      <RetiredTabs />
    </div>
  );
}
