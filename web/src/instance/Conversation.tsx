// A structured session: its timeline, its open questions and a prompt box.
import { useSignal } from "@preact/signals";
import { ArrowUp, MessagesSquare, ShieldQuestion } from "lucide-preact";
import { useEffect, useLayoutEffect, useRef } from "preact/hooks";
import { ask, commands, give, queries } from "../bus/calls";
import {
  CodeSessionControlled,
  DecisionAnswer,
  DecisionApprove,
  DecisionDeny,
  type Question,
  QuestionChoice,
  QuestionText,
  type Timeline,
} from "../bus/contract";
import { type Failure, toFailure } from "../bus/failure";
import { links } from "../bus/socket";
import { about, useQuery } from "../bus/useQuery";
import { Button, Empty, Plain } from "../parts/basics";
import { useSubmit } from "../parts/dialogs";
import { Check, Text } from "../parts/fields";
import { Loaded, Problem } from "../parts/Problem";
import { harmless, joined } from "../parts/text";
import { drafts, promptOf, spend, useDraft } from "../state/drafts";
import { useFocusWish } from "../state/layout";
import type { Instance } from "../state/roster";
import { Messages } from "./actions";
import { Entries, usageWords } from "./Entries";

/** How many of the latest entries the page holds. */
const kept = 1000;

/** It reads on at word of an entry. None comes from a peer, so there one query is kept waiting while the session runs. */
function useTimeline({ host, home, name }: Instance) {
  const read = useRef<Timeline | undefined>(undefined);
  const waits = (last: Timeline | undefined) => links.peek().get(host)?.peer && last?.session.running;
  const load = async () => {
    const before = read.current;
    const page = await ask(host, queries.ReadTimeline, {
      home,
      cursor: before?.cursor,
      last: before ? undefined : kept,
      wait: waits(before),
    });
    const entries = [...((!page.reset && before?.entries) || []), ...(page.entries ?? [])].slice(-kept);
    return (read.current = { ...page, entries });
  };
  const timeline = useQuery({ host, subject: home, load, when: (news) => news.wrote === name || about(name)(news) });
  useEffect(() => {
    if (timeline.data?.more || waits(timeline.data)) timeline.reload();
  }, [timeline.data]);
  return timeline;
}

const answerTo = drafts("answer", "");

function Asking({ question, instance: { key, host, home } }: { question: Question; instance: Instance }) {
  const typed = useDraft(answerTo(key + question.id));
  const take = useSignal(false);
  const failure = useSignal<Failure | undefined>(undefined);
  const answer = (decision: string, text?: string) =>
    give(host, commands.AnswerQuestion, { home, question: question.id, decision, text, take: take.value });
  const fail = (error: unknown) => (failure.value = toFailure(error));
  const decide = (decision: string, option?: string) => () => answer(decision, option).catch(fail);
  const answers = {
    [QuestionChoice]: question.options?.map((option) => (
      <Button key={option} onClick={decide(DecisionAnswer, option)}>
        {harmless(option)}
      </Button>
    )),
    [QuestionText]: (
      <Button kind="primary" onClick={() => typed.spend((text) => answer(DecisionAnswer, text)).catch(fail)}>
        Answer
      </Button>
    ),
  }[question.kind];
  return (
    <div class="question" role="group" aria-label="A question for you">
      <p>
        <ShieldQuestion size={16} />
        <strong>{harmless(question.title)}</strong>
      </p>
      {question.detail && (
        <div class="detail" tabIndex={0}>
          <Plain text={question.detail} />
        </div>
      )}
      {question.kind === QuestionText && <Text label="Your answer" value={typed} />}
      {failure.value && <Problem of={failure.value} />}
      {failure.value?.code === CodeSessionControlled && <Check label="Take control from them to answer" value={take} />}
      <div class="actions">
        {answers ?? (
          <Button kind="primary" onClick={decide(DecisionApprove)}>
            Approve
          </Button>
        )}
        <Button onClick={decide(DecisionDeny)}>Deny</Button>
      </div>
    </div>
  );
}

function PromptBox({ instance: { key, host, home, name, state }, timeline }: { instance: Instance; timeline: Timeline | undefined }) {
  const draft = promptOf(key);
  const steer = useSignal(false);
  const box = useRef<HTMLTextAreaElement>(null);
  useFocusWish(key, () => box.current?.focus());
  const { failure, step, form } = useSubmit(async () => {
    if (draft.value.trim())
      await spend(draft, (text) => give(host, commands.Send, { home, text, now: steer.value && state === "working" }));
  });
  const onEnter = (event: KeyboardEvent) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    box.current?.form?.requestSubmit();
  };
  return (
    <form class="prompt-box" onSubmit={form.onSubmit}>
      {failure && <Problem of={failure} />}
      <textarea
        ref={box}
        rows={2}
        aria-label="Prompt"
        placeholder={`Tell ${name} what to do`}
        value={draft.value}
        onInput={(event) => (draft.value = event.currentTarget.value)}
        onKeyDown={onEnter}
      />
      <div class="toolbar">
        <p class="muted">
          {timeline && joined(timeline.model, timeline.thinking && `thinking ${timeline.thinking}`, usageWords(timeline.usage))}
        </p>
        {state === "working" && <Check label="Steer this turn" value={steer} />}
        <Button submit kind="primary" icon={ArrowUp} label="Send the prompt" disabled={step !== undefined} />
      </div>
    </form>
  );
}

export function Conversation({ instance }: { instance: Instance }) {
  const timeline = useTimeline(instance);
  const log = useRef<HTMLDivElement>(null);
  const following = useRef(true);
  // It keeps to the end as the content grows, unless the reader has scrolled back.
  useLayoutEffect(() => {
    const element = log.current;
    const grown = new ResizeObserver(() => following.current && element?.scrollTo(0, element.scrollHeight));
    for (const part of [element, element?.firstElementChild]) if (part) grown.observe(part);
    return () => grown.disconnect();
  }, []);
  const onScroll = ({ currentTarget: e }: { currentTarget: HTMLElement }) =>
    (following.current = e.scrollHeight - e.scrollTop - e.clientHeight < 60);
  return (
    <div class="conversation">
      <div class="scroll" ref={log} role="log" aria-label="Timeline" tabIndex={0} onScroll={onScroll}>
        <div class="entries">
          <Loaded answer={timeline}>
            {({ entries }) =>
              entries?.length ? (
                <Entries entries={entries} />
              ) : (
                <Empty icon={MessagesSquare} title="Nothing has been said yet">
                  Write a prompt below.
                </Empty>
              )
            }
          </Loaded>
        </div>
      </div>
      <div class="entries">
        {timeline.data?.pending?.map((question) => (
          <Asking key={question.id} question={question} instance={instance} />
        ))}
        <Messages instance={instance} waiting />
        <PromptBox instance={instance} timeline={timeline.data} />
      </div>
    </div>
  );
}
