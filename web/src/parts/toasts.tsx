import { signal } from "@preact/signals";
import { CircleCheck, X } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { toFailure } from "../bus/failure";
import { Button } from "./basics";
import { Note, Problem, Words } from "./Problem";

const shown = signal<Array<{ id: string; content: ComponentChildren; good: boolean }>>([]);
const dismiss = (id: string) => (shown.value = shown.value.filter((one) => one.id !== id));

/** Four fit on the screen. Good news makes room first, and never at the cost of anything else. */
function show(content: ComponentChildren, good = false): string {
  const id = crypto.randomUUID();
  const all = [...shown.value, { id, content, good }];
  const oldest = all.length > 4 ? (all.find((one) => one.good) ?? all[0]) : undefined;
  shown.value = all.filter((one) => one !== oldest);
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
    true,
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
