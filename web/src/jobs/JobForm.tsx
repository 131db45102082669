import { useSignal } from "@preact/signals";
import { commands, give } from "../bus/calls";
import * as contract from "../bus/contract";
import { Failure } from "../bus/failure";
import { FormDialog } from "../parts/dialogs";
import { Area, Check, entry, Text } from "../parts/fields";
import { toast } from "../parts/toasts";
import { useFields } from "../state/drafts";
import type { Workspace } from "../state/workspaces";
import { ActionFields, actionOf } from "./ActionFields";

const commonCrons = ["0 7 * * MON-FRI", "*/15 * * * *", "@hourly", "@daily", "@weekly"];
const commonEvents = [
  contract.TypeCommitted,
  contract.TypeSpawned,
  contract.TypeLanded,
  contract.TypeRetired,
  contract.TypeSessionState,
  contract.TypeSessionExited,
  contract.TypeOperationFinished,
  contract.TypeCommandFailed,
].map((type) => type.replace(/^oats\./, ""));

function valuesOf(job: contract.Job): Record<string, string> {
  return {
    kind: contract.JobSpawn,
    ...Object.fromEntries(Object.entries(job).filter((pair): pair is [string, string] => typeof pair[1] === "string")),
    argv: job.argv?.join("\n") ?? "",
    where: Object.entries(job.where ?? {})
      .map((pair) => pair.join("="))
      .join("\n"),
  };
}

function conditions(text: string): Record<string, string> {
  const pairs = text
    .split("\n")
    .filter((line) => line.trim())
    .map((line) => {
      const [, field, allowed] = /^\s*([^=\s]+)\s*=\s*(.*?)\s*$/.exec(line) ?? [];
      if (!field) throw new Failure({ code: "", message: `"${line}" is no condition`, remedy: "write field=value" });
      return [field, allowed ?? ""] as const;
    });
  return Object.fromEntries(pairs);
}

/** Adds a job or, if `start` has an id, changes it. What the form has no field for stays as it is. */
export function JobForm({ at, trigger = false, start = {} }: { at: Workspace; trigger?: boolean; start?: contract.Job }) {
  const subject = [at, trigger, start.id, start.agent];
  const values = useFields(["job", ...subject], valuesOf(start));
  const args = useFields(["arguments", ...subject]);
  const catchUp = useSignal(start.catchUp ?? false);
  const anywhere = useSignal(start.anywhere ?? false);
  const [noun, update] = [trigger ? "trigger" : "schedule", start.id !== undefined];
  const save = async () => {
    const { id, cron, tz = "", on, soul = "", where = "" } = values.value;
    const when = trigger ? { on, soul, where: conditions(where), anywhere: anywhere.value } : { cron, tz, catchUp: catchUp.value };
    const spec = { ...when, ...actionOf(values.value, args.value, start) };
    const { schedule, warnings } = await give(at.host, commands.SaveJob, { dir: at.dir, id, trigger, update, partial: true, spec });
    toast(`Saved the ${noun} ${id}.${schedule?.nextRun ? ` It next runs ${new Date(schedule.nextRun).toLocaleString()}.` : ""}`, warnings);
  };
  return (
    <FormDialog title={update ? `Edit ${start.id}` : `New ${noun}`} verb="Save" onSubmit={save}>
      {!update && (
        <Text
          label="Name"
          value={entry(values, "id")}
          required
          first
          placeholder={trigger ? "review" : "nightly"}
          hint="Small letters, digits and hyphens."
        />
      )}
      {trigger ? (
        <>
          <div class="pairs">
            <Text label="On the event" value={entry(values, "on")} required suggestions={commonEvents} placeholder="instance.committed" />
            <Text label="Of the soul" value={entry(values, "soul")} placeholder="Any" />
          </div>
          <Area
            label="Only where"
            value={entry(values, "where")}
            rows={1}
            mono
            placeholder="state=needs-input"
            hint="Optional. One field=value a line."
          />
          <Check label="Take the events of every workspace" value={anywhere} />
        </>
      ) : (
        <>
          <div class="pairs">
            <Text
              label="Cron"
              value={entry(values, "cron")}
              required
              suggestions={commonCrons}
              placeholder="0 7 * * MON-FRI"
              hint="Minute, hour, day, month, weekday."
            />
            <Text label="Time zone" value={entry(values, "tz")} suggestions={Intl.supportedValuesOf("timeZone")} placeholder="The host's" />
          </div>
          <Check label="Catch up on the latest slot that was missed" value={catchUp} />
        </>
      )}
      <hr />
      <ActionFields at={at} trigger={trigger} values={values} args={args} />
    </FormDialog>
  );
}
