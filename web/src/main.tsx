import { render } from "preact";
import { connect } from "./bus/socket";
import { App } from "./shell/App";
import { watchNeeds } from "./shell/notices";
import { listenForShortcuts } from "./shell/shortcuts";
import { followRoster } from "./state/roster";

followRoster();
connect();
watchNeeds();
listenForShortcuts();
render(<App />, document.body);
