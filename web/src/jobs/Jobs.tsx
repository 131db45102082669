import { useSignal } from "@preact/signals";
import { CalendarClock, History, Pause, Pencil, Play, Plus, Power, Trash2 } from "lucide-preact";
import { commands, give, queries } from "../bus/calls";
import { CodeNoDeployment, type JobRef, type JobStatus, type Outcome, type Run } from "../bus/contract";
import type { News } from "../bus/socket";
import { configEdited, useAsk } from "../bus/useQuery";
import { Badge, Button, Card, Empty, type Tone } from "../parts/basics";
import { Dialog, FormDialog, openDialog } from "../parts/dialogs";
import { Check } from "../parts/fields";
import { WorkspacePage } from "../parts/Page";
import { Loaded, Note, Words } from "../parts/Problem";
import { basename, harmless, joined } from "../parts/text";
import { attempt, toast } from "../parts/toasts";
import { When } from "../parts/When";
import { Approvals } from "../souls/Trust";
import { go } from "../state/route";
import type { Workspace } from "../state/workspaces";
import { JobForm } from "./JobForm";

const tones: Partial<Record<Outcome, Tone>> = {
  firing: "busy",
  launched: "busy",
  active: "busy",
  ended: "good",
  delivered: "good",
  started: "good",
  "launch-failed": "bad",
  invalid: "bad",
  unknown: "warn",
  missed: "warn",
};
export const outcomeTone = (outcome: Outcome) => tones[outcome] ?? "neutral";
export const runWords = (run: Run) => joined(run.instance, run.error ?? run.reason, run.more ? `and ${run.more} more` : "");

const jobsChanged = (news: News) =>
  news.settled?.service === "scheduler" || /^oats\.(schedule|trigger)\./.test(news.event?.type ?? "") || configEdited(news);

function actionWords({ kind, agent, task, operation, home, message, argv, url }: JobStatus): string {
  const whom = home ? basename(home) : "the event's agent";
  const words = {
    spawn: `Launch ${agent}: ${task}`,
    operation: `Run ${operation} on ${whom}`,
    wake: `Tell ${whom}: ${message}`,
    command: argv?.join(" "),
    webhook: `Post to ${url}`,
    notify: joined("Raise a notice", message),
  };
  return words[kind as keyof typeof words] ?? "";
}

type Job = { host: string; job: JobRef };

function Runs({ host, job }: Job) {
  const history = useAsk(host, queries.JobHistory, job, jobsChanged);
  return (
    <Dialog title={`Runs of ${job.id}`}>
      <div class="body" tabIndex={0}>
        <Loaded answer={history}>
          {({ runs }) =>
            runs?.length ? (
              <ul class="messages">
                {runs.map((run) => (
                  <li key={run.id}>
                    <Badge tone={outcomeTone(run.outcome)}>{run.outcome}</Badge>
                    <span>{harmless(runWords(run) || (run.manual ? "Run by hand" : ""))}</span>
                    <When at={run.scheduledFor} />
                  </li>
                ))}
              </ul>
            ) : (
              <p class="muted">It has not run yet.</p>
            )
          }
        </Loaded>
      </div>
    </Dialog>
  );
}

function Remove({ host, job, running }: Job & { running: boolean }) {
  return (
    <FormDialog title={`Remove ${job.id}`} verb="Remove" danger onSubmit={() => give(host, commands.RemoveJob, { ...job, force: running })}>
      <p>
        Takes it out of <code>oats-schedules.json</code>. {running ? "A run is under way, and goes on." : "What it has launched goes on."}
      </p>
    </FormDialog>
  );
}

function Reconcile({ host, job }: Job) {
  const clear = useSignal(false);
  return (
    <FormDialog title={`Settle ${job.id}`} verb="Settle" onSubmit={() => give(host, commands.ReconcileJob, { ...job, force: clear.value })}>
      <p>Its last run may have had its effect, and blocks the next. This adopts the agent that it launched, if there is one.</p>
      <Check label="I have checked what it did: clear the run" value={clear} />
    </FormDialog>
  );
}

function Row({ at, trigger, status }: { at: Workspace; trigger: boolean; status: JobStatus }) {
  const { host, dir } = at;
  const { id = "", lastRun, nextRun, problem } = status;
  const job = { dir, id, trigger };
  const on = status.enabled !== false;
  const toggle = () => attempt(() => give(host, commands.SaveJob, { ...job, update: true, partial: true, spec: { enabled: !on } }));
  const runNow = () =>
    attempt(async () => {
      const { run } = await give(host, commands.RunJob, job);
      toast(joined(`${id}: ${run?.outcome}`, run && runWords(run)));
    });
  const filters = [status.soul && `soul=${status.soul}`, ...Object.entries(status.where ?? {}).map((pair) => pair.join("="))];
  return (
    <li class="job" aria-label={id}>
      <div>
        <p>
          <span class="name">{id}</span>
          {!on && <Badge>Off</Badge>}
        </p>
        <p class="detail">
          {problem ? (
            <span class="bad">
              <Words text={problem.message} />
            </span>
          ) : (
            harmless(actionWords(status))
          )}
        </p>
      </div>
      <div class="cell">
        <code>{trigger ? status.on : status.cron}</code>
        <small>
          {trigger ? (
            joined(...filters)
          ) : (
            <>
              {status.tz}
              {nextRun && (
                <>
                  , next <When at={nextRun} />
                </>
              )}
            </>
          )}
        </small>
      </div>
      <div class="cell">
        {lastRun ? (
          <>
            <Badge tone={outcomeTone(lastRun.outcome)}>{lastRun.outcome}</Badge>
            <small>
              <When at={lastRun.scheduledFor} />
            </small>
          </>
        ) : (
          <small>Has not run</small>
        )}
      </div>
      <div class="actions">
        {status.attempt?.outcome === "unknown" && <Button onClick={() => openDialog(<Reconcile host={host} job={job} />)}>Settle</Button>}
        {!trigger && (
          <Button icon={Play} disabled={!on} onClick={runNow}>
            Run now
          </Button>
        )}
        <Button kind="quiet" icon={History} label="Runs" onClick={() => openDialog(<Runs host={host} job={job} />)} />
        <Button kind="quiet" icon={Pencil} label="Edit" onClick={() => openDialog(<JobForm at={at} trigger={trigger} start={status} />)} />
        <Button kind="quiet" icon={on ? Pause : Power} label={on ? "Switch off" : "Switch on"} onClick={toggle} />
        <Button
          kind="quiet"
          icon={Trash2}
          label="Remove"
          onClick={() => openDialog(<Remove host={host} job={job} running={status.running} />)}
        />
      </div>
    </li>
  );
}

const noSouls = (
  <Empty icon={CalendarClock} title="Nothing to schedule yet" actions={<Button onClick={() => go("souls")}>Go to souls</Button>}>
    This workspace first needs a soul or an agent.
  </Empty>
);

function List({ at, trigger }: { at: Workspace; trigger: boolean }) {
  const list = useAsk(at.host, queries.ListJobs, { dir: at.dir, trigger }, jobsChanged);
  const add = (
    <Button icon={Plus} onClick={() => openDialog(<JobForm at={at} trigger={trigger} />)}>
      New {trigger ? "trigger" : "schedule"}
    </Button>
  );
  const hint = trigger
    ? "None yet. A trigger acts on an event, as by launching a reviewer for each commit."
    : "None yet. A schedule acts by the clock, as by launching an agent to triage each morning.";
  if (list.failure?.code === CodeNoDeployment) return trigger ? null : noSouls;
  return (
    <>
      <Card title={trigger ? "Triggers" : "Schedules"} actions={add} flush>
        <Loaded answer={list}>
          {({ schedules, triggers }) => {
            const jobs = (trigger ? triggers : schedules) ?? [];
            return jobs.length > 0 ? (
              <ul>
                {jobs.map((status) => (
                  <Row key={status.id} at={at} trigger={trigger} status={status} />
                ))}
              </ul>
            ) : (
              <p class="hint">{hint}</p>
            );
          }}
        </Loaded>
      </Card>
      {trigger && list.data?.scheduler.installed === false && (
        <Note>
          <Words text="After a reboot nothing runs until the first oats command. `oats schedule host install` starts the daemon at login." />
        </Note>
      )}
    </>
  );
}

const Both = ({ at }: { at: Workspace }) => (
  <>
    <Approvals at={at} />
    <List at={at} trigger={false} />
    <List at={at} trigger />
  </>
);

export const Jobs = () => <WorkspacePage title="Schedules and triggers" about="What runs while you are away." view={Both} />;
