/** Runs a job one at a time. However often it is asked for meanwhile, it runs once more afterwards. */
export function coalesce(job: () => Promise<void>, pauseMs = 0): () => void {
  let running = false;
  let again = false;
  const run = () => {
    again = running;
    if (running) return;
    running = true;
    void job().finally(() => {
      setTimeout(() => {
        running = false;
        if (again) run();
      }, pauseMs);
    });
  };
  return run;
}
