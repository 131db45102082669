import { CircleAlert, Info, TriangleAlert } from "lucide-preact";
import type { ComponentChildren } from "preact";
import type { Answer } from "../bus/useQuery";
import { harmless, sentence } from "./text";

/** Sets the commands in a message, which stand between backticks, apart. */
export function Words({ text }: { text: string }) {
  return (
    <>
      {harmless(text)
        .split(/`([^`]+)`/)
        .map((part, i) => (i % 2 ? <code key={i}>{part}</code> : part))}
    </>
  );
}

export function Problem({ of }: { of: { message: string; remedy?: string; code?: string } }) {
  return (
    <div class="note bad" role="alert">
      <CircleAlert size={16} />
      <div>
        <p>
          <Words text={of.message} /> {of.code && <span class="code">{of.code}</span>}
        </p>
        {of.remedy && (
          <p class="muted">
            <Words text={sentence(of.remedy)} />
          </p>
        )}
      </div>
    </div>
  );
}

export function Note({ warn, action, children }: { warn?: boolean; action?: ComponentChildren; children: ComponentChildren }) {
  return (
    <div class={warn ? "note warn" : "note neutral"}>
      {warn ? <TriangleAlert size={16} /> : <Info size={16} />}
      <div>{children}</div>
      {action}
    </div>
  );
}

/** Shows an answer. One that could not be renewed stays, under the reason, and keeps what is typed into it. */
export function Loaded<T>({ answer, children }: { answer: Answer<T>; children: (data: T) => ComponentChildren }) {
  return (
    <>
      {answer.failure ? <Problem of={answer.failure} /> : null}
      {answer.data === undefined
        ? !answer.failure && (
            <p class="loading" role="status">
              Loading…
            </p>
          )
        : children(answer.data)}
    </>
  );
}
