// The count in the tab's title, and the browser's own notices.
import { effect } from "@preact/signals";
import { Failure } from "../bus/failure";
import { attempt, toast } from "../parts/toasts";
import { openInstance } from "../state/layout";
import { type Instance, needing, surveyed } from "../state/roster";
import { stored } from "../state/stored";

export const notifying = stored(localStorage, "notices", false);

const permitted = () => "Notification" in window && Notification.permission === "granted";

export const switchNotices = () =>
  attempt(async () => {
    if (!notifying.value && "Notification" in window) await Notification.requestPermission();
    if (!notifying.value && !permitted())
      throw new Failure({ code: "", message: "The browser does not allow notices", remedy: "allow them in its settings for this site" });
    notifying.value = !notifying.value;
    toast(notifying.value ? "You get a notice when an agent needs you while you are elsewhere." : "Notices are off.");
  });

function notify({ key, name, problem, reason, task }: Instance) {
  const notice = new Notification(`${name} needs you`, { body: problem ?? reason ?? task, tag: key });
  notice.addEventListener("click", () => {
    window.focus();
    openInstance(key);
  });
}

export function watchNeeds() {
  let known = new Set<string>();
  effect(() => {
    const now = needing.value;
    document.title = now.length > 0 ? `(${now.length}) OATS` : "OATS";
    // Those of a host's first overview are no news.
    const fresh = now.filter(({ key, host }) => !known.has(key) && surveyed.peek().has(host));
    known = new Set(now.map(({ key }) => key));
    if (notifying.peek() && permitted() && !document.hasFocus()) fresh.forEach(notify);
  });
}
