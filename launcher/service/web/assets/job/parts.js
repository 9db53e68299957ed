// The pieces that the cards of the job page are made of.

/** @import { Child } from "../dom.js" */
/** @import { Failure, StartedStage } from "../types.js" */
import { h } from "../dom.js";
import { formatBytes, formatCount, formatDuration } from "../format.js";
import { icon } from "../status.js";

// biome-ignore lint/suspicious/noControlCharactersInRegex: a terminal's colour codes begin with one
const TERMINAL_CODES = /\x1b\[[0-9;?]*[A-Za-z]/g;
const DIAGNOSTICS = /\b((?:fatal )?error|warning)(?= ?[:#])/;

/**
 * @param {{id: string, title: string, aside?: Child}} head
 * @param {(Child | Child[])[]} children
 */
export function card({ id, title, aside }, ...children) {
  const header = h("header", {}, h("h2", {}, title), aside);
  return h("section", { class: "card", id, "aria-label": title }, header, ...children);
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
  return disclosure({ title, note: lines === 1 ? "1 line" : `${formatCount(lines)} lines`, open }, excerpt(text));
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
 * How a stage's harness ended, and then what it printed.
 * @param {StartedStage} stage
 * @param {Failure | undefined} failure
 */
export function harnessOutput({ run, usage, warnings: sentences }, failure) {
  const failed = failure !== undefined;
  const exception = failure?.detail_kind === "traceback" && failure.detail;
  return [
    // A failed case shows its own message.
    failure?.cause && failure.detail_kind !== "case_message" && h("p", { class: "reason" }, failure.cause),
    exception && disclosure({ title: "Exception", open: true }, excerpt(exception)),
    warnings(sentences),
    output("Standard error", run.stderr, failed && !exception),
    output("Standard output", run.stdout, failed && !exception),
    failed &&
      facts({
        "Exit code": String(run.exit_code),
        "Ran for": formatDuration(run.duration * 1000),
        "Peak memory": usage && formatBytes(usage.peak_memory_bytes),
      }),
  ];
}
