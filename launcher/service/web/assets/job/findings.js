// What exploring found on further inputs, and what `check --run` found out about the task.

/** @import { Look } from "../status.js" */
/** @import { Exploration, Result, TaskCheck } from "../types.js" */
import { h } from "../dom.js";
import { capitalized, counted, formatCount } from "../format.js";
import { badge, VERDICTS } from "../status.js";
import { table } from "../table.js";
import { assurance, card, facts, specElement } from "./parts.js";

/** @type {Record<TaskCheck["status"], Look & {meaning: string}>} */
const TASK_LOOKS = {
  sound: { ...VERDICTS.passed, word: "Sound", meaning: "The reference passes, and the checker refuses wrong outputs." },
  blind: { ...VERDICTS.wrong_answer, word: "Blind", meaning: "The checker accepts a wrong output." },
  broken: { ...VERDICTS.wrong_answer, word: "Broken", meaning: "The task's own reference does not pass." },
  untried: { ...VERDICTS.error, word: "Untried", meaning: "The reference passes, but the checker could not be tried." },
};

/** @param {Result} result */
export function explorationNote({ exploration }) {
  if (!exploration) return null;
  const { checked, dropped, failures, shortfall } = exploration;
  const isWrong = failures.some((failure) => !failure.mixed);
  const look = isWrong ? VERDICTS.wrong_answer : failures.length > 0 || shortfall ? VERDICTS.error : VERDICTS.passed;
  const failed = failures.length > 0 ? formatCount(failures.length) : "none";
  const rest = dropped > 0 ? `, and dropped ${formatCount(dropped)} more that the task's reference cannot pass` : "";
  return assurance(look, `Explored ${counted(checked, "further input")}, of which ${failed} failed${rest}.`);
}

/**
 * The result's warnings repeat these texts, which have their place in the cards.
 * @param {Result} result
 */
export function findingsInCards({ exploration, task_check: check }) {
  return [...(exploration?.failures.map(({ replay }) => replay) ?? []), ...(check?.problems ?? [])].filter(Boolean);
}

/** @param {Result} result */
export function explorationCard({ exploration }) {
  /** @param {Exploration["failures"][0]} failure */
  const finding = ({ reason, replay, seed }) =>
    h(
      "div",
      {},
      reason,
      h("pre", {}, replay),
      seed !== null && h("p", { class: "small muted" }, `Replay it with --seed ${seed}.`),
    );
  const list = table("Inputs that failed", exploration?.failures ?? [], [
    { title: "Input", kind: "name", cell: (one) => specElement(one.spec) },
    {
      title: "Case",
      kind: "bare",
      cell: ({ mixed }) => (mixed ? badge(VERDICTS.error, "Mixed") : badge(VERDICTS.wrong_answer, "The task's own")),
    },
    { title: "Failure, and the line that replays it", kind: "prose", cell: finding },
  ]);
  const note =
    "Add such a line to “tests” in task.yml to replay its input. A mixed case joins the parameters of several of the " +
    "task's cases. It may lie outside of what the task asks for, so its failure is only a warning.";
  return list && card({ id: "exploration", title: "Further inputs" }, list, h("p", { class: "note muted" }, note));
}

/** @param {TaskCheck["trials"][0]} trial */
function answerTo({ tried, accepted, fault }) {
  if (tried === 0) return h("span", { class: "muted" }, "Not tried");
  if (accepted.length === 0) return badge(VERDICTS.passed, "Refused");
  return badge(fault ? VERDICTS.wrong_answer : VERDICTS.cancelled, `Accepted in ${accepted.length} of ${tried}`);
}

/** @param {Result} result */
export function taskCheckCard({ task_check: check }) {
  if (!check) return null;
  const isSeeded = check.inputs_depend_on_seed;
  return card(
    { id: "task-check", title: "The task's checker", aside: badge(TASK_LOOKS[check.status]) },
    h("p", { class: "note" }, TASK_LOOKS[check.status].meaning),
    check.problems.map((problem) => h("p", { class: "reason" }, capitalized(problem))),
    table("Outputs that the checker was given", check.trials, [
      { title: "Output", kind: "name", cell: (one) => capitalized(one.description) },
      { title: "The checker's answer", kind: "bare", cell: answerTo },
      {
        title: "First such case",
        kind: "prose",
        cell: ({ accepted }) => accepted.length > 0 && specElement(accepted[0]),
      },
    ]),
    check.notes.map((note) => h("p", { class: "note" }, capitalized(note))),
    facts({ "Inputs depend on the seed": isSeeded !== null && (isSeeded ? "Yes" : "No") }),
  );
}
