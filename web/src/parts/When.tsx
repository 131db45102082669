// Times are put in words by hand, since the first use of Intl would delay the first paint.
import { signal } from "@preact/signals";

const now = signal(Date.now());
setInterval(() => (now.value = Date.now()), 30_000);

function distance(minutes: number): string {
  const far = Math.trunc(Math.abs(minutes));
  if (far < 1) return minutes > 0 ? "in under a minute" : "just now";
  const span = far < 60 ? `${far}m` : far < 48 * 60 ? `${Math.trunc(far / 60)}h` : `${Math.trunc(far / 1440)}d`;
  return minutes > 0 ? `in ${span}` : `${span} ago`;
}

/** How long ago, or how soon. With `clock`, a time of the last twelve hours is given exactly. */
export function When({ at, clock }: { at: string; clock?: boolean }) {
  const time = new Date(at);
  if (!(time.getTime() > 0)) return null;
  const minutes = (time.getTime() - Math.max(now.value, Date.now())) / 60_000;
  return (
    <time dateTime={at} onPointerEnter={(event) => (event.currentTarget.title = time.toLocaleString())}>
      {clock && minutes > -720
        ? [time.getHours(), time.getMinutes(), time.getSeconds()].map((part) => `${part}`.padStart(2, "0")).join(":")
        : distance(minutes)}
    </time>
  );
}
