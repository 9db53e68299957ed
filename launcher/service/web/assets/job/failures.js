// Finds what went wrong in a result, so that the page can lead with it.

/** @import { Result, Run } from "../types.js" */
import { isProfile } from "./cases.js";

// Python's header, the indented frames, and the exception, whose message may go on for some lines.
const TRACEBACK = /Traceback \(most recent call last\):\n(?:[ \t].*\n)+(\S.*)(?:\n.+){0,10}/g;

/**
 * The last Python exception in a run's output: all of its traceback, and the line that names it.
 * @param {Run | null} run
 */
export function exceptionIn(run) {
  for (const text of run ? [run.stderr, run.stdout] : []) {
    const last = [...text.matchAll(TRACEBACK)].at(-1);
    if (last) return { traceback: last[0], line: last[1] };
  }
  return null;
}

/**
 * A job can pass although these did not.
 * @param {Result} result
 */
export function failedProfiles(result) {
  return Object.entries(result.runs)
    .filter(([key, stage]) => isProfile(key) && stage.verdict !== "passed")
    .map(([key, stage]) => ({ key, stage }));
}

/**
 * Why the job, or else one of its profiles, did not pass.
 * @param {Result} result
 */
export function reasonOf(result) {
  const { verdict, error, hint, runs } = result;
  if (error) return hint ? `${error}\nHint: ${hint}` : error;
  const stage =
    verdict === "passed"
      ? failedProfiles(result)[0]?.stage
      : Object.values(runs).find((one) => one.verdict === verdict);
  const exception = stage && exceptionIn(stage.run)?.line;
  return [exception && !stage.reason.includes(exception) && exception, stage?.reason].filter(Boolean).join("\n");
}
