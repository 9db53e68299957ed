// The list of jobs, a page at a time.

/** @import { Column } from "../table.js" */
/** @import { ListedJob } from "../types.js" */
import { byId, fill, h, link, say, showConnection } from "../dom.js";
import { DAY_AND_TIME, formatElapsed, formatNanoseconds, timeElement } from "../format.js";
import { badge, lookOf, outranCancel, statusOf } from "../status.js";
import { tableAround, tableRow } from "../table.js";
import { fromAddress, keepInAddress } from "./address.js";
import { queryOf } from "./api.js";
import { askToCancel, askToCancelUsersJobs, describe } from "./cancel.js";
import { causeOf } from "./cause.js";
import { chosenFilters, readFiltersFromAddress, setUpFilters } from "./filters.js";
import { returnToPlace } from "./place.js";
import { Poller } from "./poller.js";
import { queues } from "./queues.js";

const PAGE_SIZE = 25;

function refreshAfterCancel() {
  byId("jobs-title").focus({ preventScroll: true });
  jobs.refresh();
  queues.refresh();
}

/** @param {ListedJob} job */
function cancelButton(job) {
  if (job.state === "finished") return null;
  if (job.cancel_requested) return h("span", { class: "muted" }, "Cancelling…");
  const button = h("button", { type: "button", "aria-label": `Cancel ${describe(job)}` }, "Cancel");
  button.onclick = () => askToCancel(job, refreshAfterCancel);
  return button;
}

/**
 * Gives the details that the job's state alone does not tell.
 * @param {ListedJob} job
 */
function remarkOn(job) {
  const remarks = [
    job.phase !== job.state && statusOf(job),
    job.position && `number ${job.position} in line`,
    job.verdict === "passed" && job.discarded_runs.length > 0 && "measured again",
    outranCancel(job) && "finished before it could be cancelled",
  ].filter(Boolean);
  return remarks.length > 0 && h("p", { class: "small muted" }, remarks.join("; "));
}

/** @param {ListedJob} job */
function placeOf({ gpu, local, machine }) {
  const name = machine && h("p", { class: "machine small muted", title: machine }, machine);
  return h("div", {}, local ? `${gpu} local`.trim() : gpu, name);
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
        causeOf(job),
      ),
  },
  { title: "State", kind: "bare", cell: (job) => badge(lookOf(job)) },
  { title: "User", kind: "text", cell: (job) => job.user },
  { title: "GPU", kind: "text", cell: placeOf },
  { title: "Mode", kind: "text", cell: (job) => job.mode },
  { title: "Score", kind: "number", cell: (job) => job.score !== null && formatNanoseconds(job.score * 1e9) },
  { title: "Submitted", kind: "number", cell: (job) => timeElement(job.created_at, DAY_AND_TIME) },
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
/** @type {ListedJob[]} */
let shown = [];
let answeredAt = new Date();

// These lead from the first page to this one.
const cursors = () => fromAddress("pages").match(/\d+/g)?.slice() ?? [];

/**
 * Touches only the rows that changed, so that a refresh takes away neither focus nor a selection.
 * @param {ListedJob[]} listed
 */
function showRows(listed) {
  const before = rows;
  rows = new Map(
    listed.map((job) => {
      const key = JSON.stringify(job);
      return [key, before.get(key) ?? Object.assign(tableRow(COLUMNS, job), { id: `job-${job.id}` })];
    }),
  );
  for (const [key, row] of before) {
    if (!rows.has(key)) row.remove();
  }
  for (const [index, row] of [...rows.values()].entries()) {
    if (body.children[index] !== row) body.insertBefore(row, body.children[index] ?? null);
  }
}

/**
 * The buttons are below the list, and the one that was pressed may become disabled.
 * @param {string[]} path
 */
function turnTo(path) {
  keepInAddress({ pages: path.join("-") }, "pushState");
  jobs.refresh();
  byId("jobs-title").focus({ preventScroll: true });
  byId("jobs-title").scrollIntoView({ block: "nearest" });
}

/** @param {{jobs: ListedJob[], next_cursor: string | null}} page */
function show({ jobs: listed, next_cursor: next }) {
  shown = listed;
  showRows(listed);
  if (listed.length === 0) {
    const words = chosenFilters().size > 0 ? "No job matches these filters." : "There are no jobs.";
    fill(byId("jobs"), h("p", { class: "empty muted" }, words));
  } else if (!table.isConnected) {
    fill(byId("jobs"), table);
  }

  const here = cursors();
  say(byId("page-number"), `Page ${here.length + 1}`);
  newer.disabled = here.length === 0;
  newer.onclick = () => turnTo(here.slice(0, -1));
  older.disabled = next === null;
  older.onclick = () => next && turnTo([...here, next]);
}

function path() {
  const query = chosenFilters();
  query.set("match", "part");
  query.set("limit", String(PAGE_SIZE));
  query.set("results", "false");
  const cursor = cursors().at(-1);
  if (cursor) query.set("cursor", cursor);
  return `jobs?${queryOf(query)}`;
}

/** @param {"live" | "lost"} connection */
function onConnection(connection) {
  if (connection === "live") answeredAt = new Date();
  const since = answeredAt.toLocaleTimeString();
  say(byId("stale"), connection === "live" ? "" : `The service does not answer. This page is as it was at ${since}.`);
  showConnection(connection);
}

export const jobs = new Poller({ path, show, problem: byId("jobs-problem"), onConnection });

setUpFilters(() => jobs.refresh());

addEventListener("popstate", () => {
  readFiltersFromAddress();
  if (!byId("board").hidden) jobs.refresh().then(returnToPlace);
});

byId("cancel-user").onclick = () => {
  const known = new Set(shown.flatMap(({ user, verdict }) => (user && !verdict ? [user] : [])));
  askToCancelUsersJobs({ suggested: chosenFilters().get("user") ?? "", known: [...known] }, refreshAfterCancel);
};
