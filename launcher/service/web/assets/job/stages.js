// A card for the tests, and one for each stage of benchmarks.

/** @import { Result, StartedStage } from "../types.js" */
/** @import { Case } from "./cases.js" */
import { h } from "../dom.js";
import { badge, VERDICTS } from "../status.js";
import { table } from "../table.js";
import { casesIn, isProfile, isTimed, stageTitle, startedStages } from "./cases.js";
import { card, excerpt, harnessOutput, specElement } from "./parts.js";
import { timings } from "./timings.js";

/**
 * Those that did not pass come first, so that none hides behind the button.
 * @param {string} label
 * @param {Case[]} cases
 * @param {() => Node} passed what stands beside a case whose status is pass
 */
function caseTable(label, cases, passed) {
  /** @param {Case} one */
  const outcome = ({ status }) =>
    status === "pass"
      ? passed()
      : status
        ? badge(VERDICTS.wrong_answer, "Failed")
        : badge(VERDICTS.error, "Did not finish");
  const sorted = cases.toSorted((a, b) => Number(a.status === "pass") - Number(b.status === "pass"));
  return table(
    label,
    sorted,
    [
      {
        title: "Case",
        kind: "name",
        cell: (one) => h("div", {}, specElement(one.spec), one.message && excerpt(one.message)),
      },
      { title: "Result", kind: "bare", cell: outcome },
    ],
    10,
  );
}

/** @param {StartedStage} stage */
function testsCard(stage) {
  const cases = casesIn(stage.run.result, "test");
  const passed = cases.filter((one) => one.status === "pass").length;
  const count = Math.max(Number.parseInt(stage.run.result["test-count"], 10) || 0, cases.length);
  const aside = badge(VERDICTS[stage.verdict], cases.length > 0 ? `${passed} of ${count} passed` : undefined);
  return card(
    { id: "tests", title: "Tests", aside },
    caseTable("Test cases", cases, () => badge(VERDICTS.passed)),
    harnessOutput(stage),
  );
}

/**
 * @param {string} key
 * @param {StartedStage} stage
 */
function benchmarksCard(key, stage) {
  const cases = casesIn(stage.run.result, "benchmark");
  const untimed = cases.filter((one) => !isTimed(one));
  return card(
    { id: `stage-${key}`, title: stageTitle(key), aside: badge(VERDICTS[stage.verdict]) },
    caseTable("Cases without a timing", untimed, () => badge(VERDICTS.error, "No usable timing")),
    timings(key, cases.filter(isTimed)),
    harnessOutput(stage),
  );
}

/**
 * The last stage comes first: it is the one that failed, or the one that counts.
 * @param {Result} result
 */
export function stageCards(result) {
  return startedStages(result)
    .filter(({ key }) => !isProfile(key))
    .map(({ key, stage }) => (key === "test" ? testsCard(stage) : benchmarksCard(key, stage)))
    .reverse();
}
