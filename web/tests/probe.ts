// What the benchmarks put into the page, to time frames from inside.

export const median = (times: number[]) => times.toSorted((a, b) => a - b)[times.length >> 1] ?? Number.NaN;

export interface Probe {
  /** Resolves with the time of day at which a frame that meets the condition has been drawn. */
  painted: (condition: () => boolean) => Promise<number>;
  roster: Promise<number>;
  next: Promise<number>;
}

export function installProbe() {
  const painted = (condition: () => boolean) =>
    new Promise<number>((resolve) => {
      const observer = new MutationObserver(() => {
        if (!condition()) return;
        observer.disconnect();
        // A task that is queued from a frame's callback runs after that frame.
        requestAnimationFrame(() => setTimeout(() => resolve(performance.timeOrigin + performance.now())));
      });
      observer.observe(document, { subtree: true, childList: true, characterData: true });
    });
  Object.assign(window, { probe: { painted, roster: painted(() => document.querySelector(".row") !== null) } });
}
