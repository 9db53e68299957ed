// Gathers the lines that a harness reported into cases, as case_results() in common/job/result_lines.cpp does.

/** @import { Result, Stage, StartedStage } from "../types.js" */

const MAX_CASES = 10_000;

/**
 * Times are in nanoseconds. A number that is missing, negative or not finite is undefined.
 * @typedef {object} Case
 * @property {number} index
 * @property {string} spec
 * @property {string} status pass, fail, or "" if it was cut short
 * @property {string} message
 * @property {number} [runs]
 * @property {number} [mean]
 * @property {number} [median]
 * @property {number} [error]
 * @property {number} [best]
 * @property {number} [worst]
 */

/** @typedef {Case & {mean: number}} TimedCase */

/** @param {string | undefined} text */
function amountIn(text) {
  const amount = text?.trim() ? Number(text) : Number.NaN;
  return Number.isFinite(amount) && amount >= 0 ? amount : undefined;
}

/**
 * @param {Record<string, string>} lines
 * @param {"test" | "benchmark"} kind
 * @returns {Case[]}
 */
export function casesIn(lines, kind) {
  const pattern = new RegExp(`^${kind}\\.(0|[1-9]\\d*)\\.(?:spec|status|mean)$`);
  const indices = new Set(Object.keys(lines).map((key) => Number(pattern.exec(key)?.[1] ?? MAX_CASES)));
  return [...indices]
    .filter((index) => index < MAX_CASES)
    .sort((a, b) => a - b)
    .map((index) => {
      /** @param {string} name @returns {string | undefined} */
      const line = (name) => lines[`${kind}.${index}.${name}`];
      return {
        index,
        spec: line("spec") || `case ${index}`,
        // Benchmarks that pass often give no status.
        status: line("status") ?? (line("mean") === undefined ? "" : "pass"),
        message: (line("error") ?? line("message") ?? "").replaceAll("\\n", "\n"),
        runs: amountIn(line("runs")),
        mean: amountIn(line("mean")),
        median: amountIn(line("median")),
        error: amountIn(line("err")),
        best: amountIn(line("best")),
        worst: amountIn(line("worst")),
      };
    });
}

/**
 * @param {Case} one
 * @returns {one is TimedCase}
 */
export function isTimed(one) {
  return Boolean(one.mean) && one.status !== "fail";
}

/**
 * For kernelbot's sake a stage that never began may have a `run` all the same, but it has no command.
 * @param {Stage} stage
 * @returns {stage is StartedStage}
 */
export function wasStarted(stage) {
  return stage.run !== null && (stage.run.command !== "" || Object.keys(stage.run.result).length > 0);
}

/** @param {Result} result */
export function startedStages(result) {
  return Object.entries(result.runs).flatMap(([key, stage]) => (wasStarted(stage) ? [{ key, stage }] : []));
}

/** @param {string} key */
export function isProfile(key) {
  return key.startsWith("profile");
}

/**
 * Of a profile run.
 * @param {string} key
 */
export const benchmarkOf = (key) => key.slice(key.indexOf(".") + 1);

/** @param {string} key */
export function stageTitle(key) {
  const titles = new Map([
    ["test", "Tests"],
    ["benchmark", "Benchmarks"],
    ["leaderboard", "Ranked benchmarks"],
  ]);
  return isProfile(key) ? "Profiles" : (titles.get(key) ?? key);
}
