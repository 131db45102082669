import type { BusError } from "./contract";

/** An error as the bus gives it: a code, the cause and the remedy. */
export class Failure extends Error {
  readonly code: string;
  readonly remedy: string | undefined;

  constructor(error: BusError) {
    super(error.message);
    this.code = error.code;
    this.remedy = error.remedy;
  }
}

export function toFailure(error: unknown): Failure {
  return error instanceof Failure ? error : new Failure({ code: "", message: error instanceof Error ? error.message : String(error) });
}
