// The machines that have run jobs lately, and the runners that GitHub lists for each GPU.

/** @import { Look } from "../status.js" */
/** @import { Column } from "../table.js" */
/** @import { Machine, Runners } from "../types.js" */
import { byId, fill, h, say } from "../dom.js";
import { counted, DAY_AND_TIME, formatCount, formatPercent, timeElement } from "../format.js";
import { badge, VERDICTS } from "../status.js";
import { table } from "../table.js";
import { filterBy } from "./filters.js";
import { Poller } from "./poller.js";

/** @type {Record<Machine["status"], Look>} */
const LOOKS = {
  slow: { word: "Slow", tone: "bad", shape: "alert" },
  fast: { word: "Fast", tone: "warn", shape: "alert" },
  ok: { word: "OK", tone: "good", shape: "tick" },
  unknown: { word: "Unknown", tone: "idle", shape: "bar" },
};

/** @param {Machine} machine */
function nameCell({ name, device, driver }) {
  const button = h("button", { type: "button", class: "plain", title: "Show its jobs" }, name);
  button.onclick = () => filterBy("machine", name);
  const hardware = [device, driver && `driver ${driver}`].filter(Boolean).join(", ");
  return h("div", {}, button, hardware && h("p", { class: "small muted" }, hardware));
}

/** @type {Column<Machine>[]} */
const MACHINE_COLUMNS = [
  { title: "Machine", kind: "name", cell: nameCell },
  { title: "Status", kind: "bare", cell: (one) => badge(LOOKS[one.status]) },
  { title: "GPU", kind: "text", cell: (one) => one.gpu || "local" },
  { title: "Speed", kind: "number", cell: (one) => one.speed !== null && formatPercent(100 * one.speed) },
  { title: "Jobs", kind: "number", cell: (one) => formatCount(one.recent_jobs) },
  { title: "Errors", kind: "number", cell: (one) => formatCount(one.recent_errors) },
  { title: "Discarded", kind: "number", cell: (one) => formatCount(one.recent_discarded) },
  { title: "Last seen", kind: "number", cell: (one) => timeElement(one.last_seen_at, DAY_AND_TIME) },
];

/** @type {Column<Runners>[]} */
const RUNNER_COLUMNS = [
  { title: "Runners for", kind: "name", cell: (one) => one.gpu },
  { title: "Idle", kind: "number", cell: (one) => formatCount(one.idle) },
  { title: "Busy", kind: "number", cell: (one) => formatCount(one.busy) },
  {
    title: "Offline",
    kind: "number",
    cell: ({ offline }) => (offline > 0 ? badge(VERDICTS.error, formatCount(offline)) : "0"),
  },
];

/**
 * The card is below the list of jobs, so the top of the page says whether it is worth a look.
 * @param {Machine[]} machines
 * @param {Runners[]} runners
 */
function showLink(machines, runners) {
  const offline = runners.reduce((sum, one) => sum + one.offline, 0);
  const off = ["slow", "fast"].flatMap((status) => {
    const count = machines.filter((one) => one.status === status).length;
    return count > 0 ? [`${formatCount(count)} ${status}`] : [];
  });
  const worries = [...off, ...(offline > 0 ? [`${counted(offline, "runner")} offline`] : [])];
  const link = byId("machines-link");
  say(link, [counted(machines.length, "machine"), ...worries].join(", "));
  link.classList.toggle("worrying", worries.length > 0);
  link.hidden = machines.length + runners.length === 0;
}

let lastAnswer = "";

/** @param {{machines: Machine[], runners: Runners[]}} answer */
function show({ machines, runners }) {
  // A new table would take the focus away.
  const text = JSON.stringify([machines, runners]);
  if (text === lastAnswer) return;
  lastAnswer = text;

  const order = Object.keys(LOOKS);
  const sorted = machines.toSorted(
    (a, b) => order.indexOf(a.status) - order.indexOf(b.status) || a.name.localeCompare(b.name),
  );
  fill(
    byId("machines"),
    table("Machines", sorted, MACHINE_COLUMNS, sorted.length) ??
      h("p", { class: "empty muted" }, "No machine has finished a job lately."),
    table("Runners", runners, RUNNER_COLUMNS, runners.length),
  );
  fill(
    byId("machine-names"),
    sorted.map(({ name }) => h("option", { value: name })),
  );
  showLink(machines, runners);
}

export const machines = new Poller({ path: () => "machines", show, problem: byId("machines-problem") });
