import { Eye, Keyboard, Play, Plug } from "lucide-preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { connection, outOfReach } from "../bus/socket";
import { resume } from "../instance/actions";
import { Button } from "../parts/basics";
import { classes, harmless } from "../parts/text";
import { useFocusWish } from "../state/layout";
import type { Instance } from "../state/roster";
import { stateWords } from "../team/State";
import type { Screen } from "./Screen";
import { screenOf } from "./screens";

function Control({ instance, screen }: { instance: Instance; screen: Screen }) {
  const status = screen.status.value;
  const failure = screen.failure.value;
  const attach = (mode: "take" | "observe" | "resume") => () => {
    screen.attach(mode);
    screen.focus();
  };
  if (!instance.running) {
    const verb = instance.state === "not-launched" ? "Start" : "Resume";
    return (
      <>
        <span role="status">{stateWords(instance)}</span>
        <Button icon={Play} onClick={() => resume(instance)}>
          {verb}
        </Button>
      </>
    );
  }
  if (outOfReach(instance.host)) return <span role="status">Not attached</span>;
  if (failure)
    return (
      <>
        <span role="alert">{failure.message}</span>
        <Button icon={Plug} onClick={attach("resume")}>
          Attach again
        </Button>
      </>
    );
  if (!status) return <span role="status">Attaching…</span>;
  const holder = status.controller ? `${harmless(status.controller.name)} has control` : "nobody has control";
  return (
    <>
      <span role="status">
        {status.inControl ? <Keyboard size={14} /> : <Eye size={14} />}
        {status.inControl ? "You have control" : `Observing: ${holder}`}
      </span>
      {status.refused && <strong role="alert">{status.inControl ? status.refused.message : "Take control to type"}</strong>}
      <span class="size">
        {status.size.columns}×{status.size.rows}
      </span>
      {status.inControl ? (
        <Button icon={Eye} onClick={attach("observe")}>
          Observe
        </Button>
      ) : (
        <Button icon={Keyboard} onClick={attach("take")}>
          Take control
        </Button>
      )}
    </>
  );
}

/** It gets control if nobody has it, unless it is asked only to observe. */
export function TerminalView({ instance, observe }: { instance: Instance; observe: boolean }) {
  const screen = screenOf(instance);
  const room = useRef<HTMLDivElement>(null);
  const online = connection.value === "open";

  useLayoutEffect(() => {
    if (room.current) screen?.mount(room.current);
  }, [screen]);
  useLayoutEffect(() => {
    if (online) screen?.follow(instance.pid, observe ? "observe" : "resume");
  }, [screen, instance.pid, online]);
  useFocusWish(instance.key, screen && (() => screen.focus()));

  return (
    <div class={classes("terminal-view", screen?.status.value?.inControl === false && "observing")}>
      <div class="room" ref={room} />
      <div class="control">{screen && <Control instance={instance} screen={screen} />}</div>
    </div>
  );
}
