import { Bell, BellOff, Search, SunMoon, Unplug } from "lucide-preact";
import { ask, queries } from "../bus/calls";
import { connection, links } from "../bus/socket";
import { Button } from "../parts/basics";
import { Dialogs } from "../parts/dialogs";
import { Words } from "../parts/Problem";
import { sentence } from "../parts/text";
import { attempt, Toasts } from "../parts/toasts";
import { showsRoster } from "../state/layout";
import { needing } from "../state/roster";
import { page } from "../state/route";
import logo from "./logo.svg";
import { notifying, switchNotices } from "./notices";
import { pages } from "./pages";
import { quickOpen } from "./shortcuts";
import { switchTheme } from "./theme";

function Rail() {
  return (
    <nav class="rail" aria-label="Main">
      <img class="wide-only" src={logo} alt="OATS" width={30} height={30} />
      {pages().map(([name, Icon]) => (
        <a
          key={name}
          href={`#/${name}`}
          aria-current={page.value === name ? "page" : undefined}
          onClick={() => page.value === name && (showsRoster.value = true)}
        >
          <Icon size={19} />
          <span class="label">{sentence(name)}</span>
          {name === "team" && needing.value.length > 0 && <span class="count">{needing.value.length}</span>}
        </a>
      ))}
      <div class="tools">
        <Button kind="quiet" icon={Search} label="Quick open (Ctrl+Shift+K)" onClick={quickOpen} />
        <span class="wide-only">
          <Button
            kind="quiet"
            icon={notifying.value ? Bell : BellOff}
            label={`Switch notices ${notifying.value ? "off" : "on"}`}
            onClick={switchNotices}
          />
        </span>
        <span class="wide-only">
          <Button kind="quiet" icon={SunMoon} label="Switch the theme" onClick={switchTheme} />
        </span>
      </div>
    </nav>
  );
}

const outages = {
  lost: "Disconnected: `oats ui` does not answer. Agents go on, but what you see may be out of date. Trying again…",
  refused: "Disconnected: this page is from an earlier run of `oats ui`. Open the address that it printed last.",
  open: "Disconnected: the daemon is not running. Agents go on, but what you see may be out of date.",
};

/** Any query starts a daemon. Only listening does not, so that `oats daemon stop` holds. */
const startDaemon = () => attempt(() => ask("", queries.Overview, {}));

function Banner() {
  const state = connection.value;
  if (state === "connecting" || (state === "open" && links.value.get("")?.online !== false)) return null;
  return (
    <div class="banner" role="alert">
      <Unplug size={16} />
      <p>
        <Words text={outages[state]} />
      </p>
      {state === "open" && <Button onClick={startDaemon}>Start the daemon</Button>}
    </div>
  );
}

export function App() {
  const View = pages().find(([name]) => name === page.value)?.[2];
  return (
    <>
      <Rail />
      <main>
        <Banner />
        {View && <View />}
      </main>
      <Dialogs />
      <Toasts />
    </>
  );
}
