// The pieces that the cards of the job page are made of.

/** @import { Child } from "../dom.js" */
/** @import { Look } from "../status.js" */
/** @import { Failure, ShownStage, Verdict } from "../types.js" */
import { h } from "../dom.js";
import { counted, formatBytes, formatDuration, formatNanoseconds } from "../format.js";
import { icon, VERDICTS } from "../status.js";

// biome-ignore lint/suspicious/noControlCharactersInRegex: a terminal's colour codes begin with one
const TERMINAL_CODES = /\x1b\[[0-9;?]*[A-Za-z]/g;
const DIAGNOSTICS = /\b((?:fatal )?error|warning)(?= ?[:#])/;

/** @type {Record<Failure["detail_kind"], string>} */
const DETAIL_TITLES = {
  none: "Details",
  compiler: "Compiler output",
  case_message: "Message",
  traceback: "Traceback",
  standard_error: "Standard error",
};

/** @param {number | null | undefined} nanoseconds */
export const time = (nanoseconds) => typeof nanoseconds === "number" && formatNanoseconds(nanoseconds);

/**
 * @param {{id: string, title: string, aside?: Child}} head
 * @param {(Child | Child[])[]} children
 */
export function card({ id, title, aside }, ...children) {
  const header = h("header", {}, h("h2", {}, title), aside);
  return h("section", { class: "card", id, "aria-label": title }, header, ...children);
}

/**
 * A sentence at the top of the page on how far the result can be trusted.
 * @param {Omit<Look, "word">} look
 * @param {Child[]} words
 */
export function assurance(look, ...words) {
  return h("p", { class: "assurance" }, icon(look), h("span", {}, words));
}

/** @param {string[]} sentences */
export function warnings(sentences) {
  const items = sentences.map((sentence) =>
    h("li", {}, icon({ tone: "warn", shape: "alert" }), h("span", {}, h("b", {}, "Warning: "), sentence)),
  );
  return items.length > 0 && h("ul", { class: "warnings" }, items);
}

/**
 * A program's output, with the words that begin a diagnostic marked.
 * @param {string} text
 */
export function excerpt(text) {
  const pieces = text.replace(TERMINAL_CODES, "").trimEnd().split(DIAGNOSTICS);
  const marked = pieces.map((piece, index) =>
    index % 2 ? h("b", { class: piece === "warning" ? "warn" : "bad" }, piece) : piece,
  );
  return h("pre", { tabindex: "0" }, marked);
}

/**
 * @param {{title: string, note?: string, open?: boolean}} head
 * @param {Child[]} children
 */
export function disclosure({ title, note, open }, ...children) {
  return h("details", { open }, h("summary", {}, title, note && h("span", { class: "muted" }, note)), children);
}

/**
 * Gives nothing if the text is blank.
 * @param {string} title
 * @param {string} text
 * @param {boolean} open
 */
export function output(title, text, open) {
  if (!text.trim()) return null;
  const lines = text.trimEnd().split("\n").length;
  return disclosure({ title, note: counted(lines, "line"), open }, excerpt(text));
}

/**
 * Leaves out the facts that have no value.
 * @param {Record<string, Child>} values
 */
export function facts(values) {
  const known = Object.entries(values).filter(([, value]) => value);
  const items = known.map(([label, value]) => h("div", {}, h("dt", {}, label), h("dd", {}, value)));
  return items.length > 0 && h("dl", { class: "facts" }, items);
}

/**
 * "rows: 4; cols: 8", with the values standing out and lines broken between the pairs.
 * @param {string} spec
 */
export function specElement(spec) {
  const pairs = spec.split(/(?<=;) /).flatMap((pair) => {
    const [, key = "", value = pair, end = ""] = /^([^:]*: )(.*?)(;?)$/s.exec(pair) ?? [];
    return [" ", h("span", {}, key, h("b", {}, value), end)];
  });
  return h("span", { class: "spec" }, pairs.slice(1));
}

/**
 * A failure in a cell of a table, with its detail folded away.
 * @param {Partial<Failure> & {verdict: Verdict}} failure
 */
export function failureNote({ verdict, cause, detail, detail_kind = "none" }) {
  return h(
    "div",
    {},
    h("b", { class: `toned ${VERDICTS[verdict].tone}` }, VERDICTS[verdict].word),
    cause && `: ${cause}`,
    detail && output(DETAIL_TITLES[detail_kind], detail, false),
  );
}

/**
 * How a stage's harness ended, and then what it printed.
 * @param {ShownStage} shown
 */
export function harnessOutput({ stage: { run, usage, warnings: sentences }, failure, isDeciding }) {
  // The table of cases has a case's message, and the whole of standard error follows below.
  const isOwnDetail =
    failure?.detail_kind === "traceback" || (failure?.detail_kind === "case_message" && failure.case === null);
  const detail = isOwnDetail && output(DETAIL_TITLES[failure.detail_kind], failure.detail, true);
  return [
    // The cause of the verdict stands beside the verdict.
    failure?.cause && !isDeciding && h("p", { class: "reason" }, failure.cause),
    detail,
    warnings(sentences),
    output("Standard error", run.stderr, Boolean(failure) && !detail),
    output("Standard output", run.stdout, Boolean(failure) && !detail),
    failure &&
      facts({
        "Exit code": String(run.exit_code),
        "Ran for": formatDuration(run.duration * 1000),
        "Peak memory": usage && formatBytes(usage.peak_memory_bytes),
      }),
  ];
}
