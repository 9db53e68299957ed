// A card for the tests, and one for each stage of benchmarks.

/** @import { Case, Result, ShownStage } from "../types.js" */
import { h } from "../dom.js";
import { badge, VERDICTS } from "../status.js";
import { table } from "../table.js";
import { isProfile, isTimed, nameOfCase, startedStages } from "./cases.js";
import { card, excerpt, harnessOutput, specElement } from "./parts.js";
import { timings } from "./timings.js";

/**
 * Cases that did not pass come first, so that none hides behind the button.
 * @param {string} label
 * @param {Case[]} cases
 * @param {(one: Case) => Node} outcome gives the badge of a case that has not failed
 */
function caseTable(label, cases, outcome) {
  const sorted = cases.toSorted((a, b) => Number(a.status === "pass") - Number(b.status === "pass"));
  return table(
    label,
    sorted,
    [
      {
        title: "Case",
        kind: "name",
        cell: (one) => h("div", {}, specElement(nameOfCase(one)), one.message && excerpt(one.message)),
      },
      {
        title: "Result",
        kind: "bare",
        cell: (one) => (one.status === "fail" ? badge(VERDICTS.wrong_answer, "Failed") : outcome(one)),
      },
    ],
    10,
  );
}

/** @param {ShownStage} shown */
function testsCard(shown) {
  const { title, stage, passed_cases, total_cases } = shown;
  const aside = badge(
    VERDICTS[stage.verdict],
    total_cases > 0 ? `${passed_cases} of ${total_cases} passed` : undefined,
  );
  return card(
    { id: "tests", title, aside },
    caseTable("Test cases", stage.cases, ({ status }) =>
      status === "pass" ? badge(VERDICTS.passed) : badge(VERDICTS.error, "Did not finish"),
    ),
    harnessOutput(shown),
  );
}

/** @param {ShownStage} shown */
function benchmarksCard(shown) {
  const { key, title, stage } = shown;
  const untimed = stage.cases.filter((one) => !isTimed(one));
  return card(
    { id: `stage-${key}`, title, aside: badge(VERDICTS[stage.verdict]) },
    caseTable("Cases without a timing", untimed, () => badge(VERDICTS.error, "No usable timing")),
    timings(key, stage.cases.filter(isTimed)),
    harnessOutput(shown),
  );
}

/**
 * The last stage comes first: it is the one that failed, or the one that counts.
 * @param {Result} result
 */
export function stageCards(result) {
  return startedStages(result)
    .filter(({ key }) => !isProfile(key))
    .map((shown) => (shown.key === "test" ? testsCard(shown) : benchmarksCard(shown)))
    .reverse();
}
