import { signal } from "@preact/signals";
import { CircleCheck, X } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { toFailure } from "../bus/failure";
import { Button } from "./basics";
import { Note, Problem, Words } from "./Problem";

const shown = signal<Array<{ id: string; content: ComponentChildren }>>([]);
const dismiss = (id: string) => (shown.value = shown.value.filter((one) => one.id !== id));

function show(content: ComponentChildren): string {
  const id = crypto.randomUUID();
  shown.value = [...shown.value.slice(-3), { id, content }];
  return id;
}

/** Good news goes by itself. Warnings and failures stay until they are dismissed. */
export function toast(text: string, warnings?: string[] | null) {
  const id = show(
    <div class="note good">
      <CircleCheck size={16} />
      <div>
        <Words text={text} />
      </div>
    </div>,
  );
  setTimeout(() => dismiss(id), 5000);
  if (warnings?.length)
    show(
      <Note warn>
        {warnings.map((warning) => (
          <p key={warning}>
            <Words text={warning} />
          </p>
        ))}
      </Note>,
    );
}

/** Waits for work that has no dialog to show its failure in. */
export async function attempt(work: () => Promise<unknown>) {
  try {
    await work();
  } catch (error) {
    show(<Problem of={toFailure(error)} />);
  }
}

export function Toasts() {
  return (
    <section class="toasts" aria-label="Notices" aria-live="polite">
      {shown.value.map(({ id, content }) => (
        <div key={id} class="toast">
          {content}
          <Button kind="quiet" icon={X} label="Dismiss" onClick={() => dismiss(id)} />
        </div>
      ))}
    </section>
  );
}
