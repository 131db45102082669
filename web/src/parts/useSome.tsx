import { useSignal } from "@preact/signals";
import type { ComponentChildren } from "preact";
import { Button } from "./basics";
import { count } from "./text";

/** How many items a press of the button adds. */
const step = 5000;

/** The start of a list that may be too long to draw at once and, if any is left, the button that shows more. */
export function useSome<T>(all: T[], atFirst: number, noun: string): [some: T[], more: ComponentChildren] {
  const shown = useSignal(atFirst);
  const left = all.length - shown.value;
  const more = (
    <div class="more">
      <Button onClick={() => (shown.value += step)}>Show more ({count(left, noun)} left)</Button>
    </div>
  );
  return [all.slice(0, shown.value), left > 0 && more];
}
