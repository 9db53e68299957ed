// Joins the result's summary with its runs. The service has interpreted the result, and the page only lays it out.

/** @import { Case, Result, ShownStage, StartedStage, TimedCase } from "../types.js" */

/**
 * @param {Case} one
 * @returns {one is TimedCase}
 */
export function isTimed(one) {
  return one.status === "pass" && Boolean(one.mean_ns);
}

/** @param {Case} one */
export const nameOfCase = (one) => one.spec || `case ${one.index}`;

/**
 * The stages whose harness was started, each with its entry of `runs` and its failure.
 * @param {Result} result
 * @returns {ShownStage[]}
 */
export function startedStages({ summary, runs }) {
  return summary.stages.map((shown) => {
    const failure = summary.failures.find((one) => one.variant === null && one.stage === shown.key);
    const stage = /** @type {StartedStage} */ (runs[shown.key]);
    return { ...shown, stage, failure, isDeciding: failure === summary.failures[0] };
  });
}

/** @param {string} key */
export function isProfile(key) {
  return key.startsWith("profile.");
}
