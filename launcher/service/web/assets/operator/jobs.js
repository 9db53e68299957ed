// The list of jobs, a page at a time.

/** @import { Column } from "../table.js" */
/** @import { ListedJob } from "../types.js" */
import { byId, fill, h, link, say } from "../dom.js";
import { formatElapsed, formatNanoseconds, timeElement } from "../format.js";
import { badge, lookOf, statusOf } from "../status.js";
import { tableAround, tableRow } from "../table.js";
import { fromAddress, keepInAddress } from "./address.js";
import { askToCancel, describe } from "./cancel.js";
import { chosenFilters, setUpFilters } from "./filters.js";
import { Poller } from "./poller.js";
import { queues } from "./queues.js";

const PAGE_SIZE = 25;

/** @type {Intl.DateTimeFormatOptions} */
const SUBMITTED = { month: "short", day: "numeric", hour: "numeric", minute: "2-digit" };

/** @param {ListedJob} job */
function cancelButton(job) {
  if (job.state === "finished") return null;
  if (job.cancel_requested) return h("span", { class: "muted" }, "Cancelling…");
  const button = h("button", { type: "button", "aria-label": `Cancel ${describe(job)}` }, "Cancel");
  button.onclick = () =>
    askToCancel(job, () => {
      byId("jobs-title").focus({ preventScroll: true });
      jobs.refresh();
      queues.refresh();
    });
  return button;
}

/**
 * Gives the details that the job's state alone does not tell.
 * @param {ListedJob} job
 */
function remarkOn(job) {
  const words = job.phase !== job.state ? statusOf(job) : job.position && `number ${job.position} in line`;
  return Boolean(words) && h("p", { class: "remark muted" }, String(words));
}

/** @type {Column<ListedJob>[]} */
const COLUMNS = [
  {
    title: "Job",
    kind: "name",
    cell: (job) =>
      h(
        "div",
        {},
        link(job.page_url, job.task || "Job"),
        " ",
        h("code", { class: "muted", title: job.id }, job.id.slice(0, 8)),
        remarkOn(job),
      ),
  },
  { title: "State", kind: "bare", cell: (job) => badge(lookOf(job)) },
  { title: "User", kind: "text", cell: (job) => job.user },
  { title: "GPU", kind: "text", cell: (job) => (job.local ? `${job.gpu} local`.trim() : job.gpu) },
  { title: "Mode", kind: "text", cell: (job) => job.mode },
  { title: "Score", kind: "number", cell: (job) => job.score !== null && formatNanoseconds(job.score * 1e9) },
  { title: "Submitted", kind: "number", cell: (job) => timeElement(job.created_at, SUBMITTED) },
  {
    title: "Took",
    kind: "number",
    cell: (job) => job.finished_at && formatElapsed(Date.parse(job.finished_at) - Date.parse(job.created_at)),
  },
  { title: "Actions", kind: "bare", head: h("span"), cell: cancelButton },
];

const body = h("tbody");
const table = tableAround("Jobs", COLUMNS, body);
const newer = /** @type {HTMLButtonElement} */ (byId("newer"));
const older = /** @type {HTMLButtonElement} */ (byId("older"));

/**
 * The rows that are shown. Each one's key is its job as JSON.
 * @type {Map<string, HTMLElement>}
 */
let rows = new Map();
/**
 * These cursors lead from the first page to this one.
 * @type {string[]}
 */
let cursors = fromAddress("pages").match(/\d+/g)?.slice() ?? [];

/**
 * Touches only the rows that changed, so that a refresh takes away neither focus nor a selection.
 * @param {ListedJob[]} listed
 */
function showRows(listed) {
  const before = rows;
  rows = new Map(
    listed.map((job) => {
      const key = JSON.stringify(job);
      return [key, before.get(key) ?? tableRow(COLUMNS, job)];
    }),
  );
  for (const [key, row] of before) {
    if (!rows.has(key)) row.remove();
  }
  for (const [index, row] of [...rows.values()].entries()) {
    if (body.children[index] !== row) body.insertBefore(row, body.children[index] ?? null);
  }
}

/** @param {string[]} path */
function turnTo(path) {
  cursors = path;
  keepInAddress({ pages: path.join("-") });
  jobs.refresh();
}

/**
 * The buttons are below the list, and the one that was pressed may become disabled.
 * @param {string[]} path
 */
function turnAndRead(path) {
  turnTo(path);
  byId("jobs-title").focus({ preventScroll: true });
  byId("jobs-title").scrollIntoView({ block: "nearest" });
}

/** @param {{jobs: ListedJob[], next_cursor: string | null}} page */
function show({ jobs: listed, next_cursor: next }) {
  showRows(listed);
  if (listed.length === 0) {
    const words = chosenFilters().size > 0 ? "No job matches these filters." : "There are no jobs.";
    fill(byId("jobs"), h("p", { class: "empty muted" }, words));
  } else if (!table.isConnected) {
    fill(byId("jobs"), table);
  }

  const here = cursors;
  say(byId("page-number"), `Page ${here.length + 1}`);
  newer.disabled = here.length === 0;
  newer.onclick = () => turnAndRead(here.slice(0, -1));
  older.disabled = next === null;
  older.onclick = () => next && turnAndRead([...here, next]);
}

function path() {
  const query = chosenFilters();
  query.set("match", "part");
  query.set("limit", String(PAGE_SIZE));
  query.set("results", "false");
  if (cursors.length > 0) query.set("cursor", cursors[cursors.length - 1]);
  // URLSearchParams writes a space as "+", which is only a space in forms.
  return `jobs?${String(query).replaceAll("+", "%20")}`;
}

export const jobs = new Poller({ path, show, problem: byId("jobs-problem") });

setUpFilters(() => turnTo([]));
