// The profile runs, with the ways to their traces.

/** @import { Job, Result, ShownStage, Stage } from "../types.js" */
import { appendSome, h, isWebUrl, link, say } from "../dom.js";
import { openInPerfetto } from "../perfetto.js";
import { badge, VERDICTS } from "../status.js";
import { hasExpired } from "./artifacts.js";
import { isProfile, startedStages } from "./cases.js";
import { kernelTables } from "./kernels.js";
import { card, excerpt, facts, harnessOutput, output, specElement, warnings } from "./parts.js";

const RUNS_SHOWN = 5;
const LOCAL_TRACES = "http://127.0.0.1:9001/";

/**
 * Makes a kept file's address relative to the page, which may have been reached by another address than the public one.
 * @param {string} url
 */
const besidePage = (url) => `../${new URL(url).pathname.split("/").slice(-2).join("/")}`;

/**
 * Gives the present address of a profile's file, if it is still kept. The result holds the address it had at the time.
 * @param {Job} job
 * @param {string | null | undefined} url
 */
function keptAt(job, url) {
  return isWebUrl(url) && job.profile_url ? job.profile_url + new URL(url).pathname.split("/").at(-1) : null;
}

/** @param {Stage} stage */
const zoomOf = (stage) => stage.perfetto_url?.match(/&(visStart=\d+&visEnd=\d+)/)?.[1];

/**
 * Gives the address of Perfetto's UI, zoomed in as the run's direct link is.
 * @param {string} ui
 * @param {Stage} stage
 */
function perfettoAddress(ui, stage) {
  const address = new URL(ui);
  const zoom = zoomOf(stage);
  if (zoom && !address.hash) address.hash = `!/?${zoom}`;
  return address;
}

/**
 * Unlike the direct link, the handshake works on plain http and on any port.
 * @param {URL} address
 * @param {{path: string, title: string}} trace
 * @param {Element} status
 */
function perfettoButton(address, { path, title }, status) {
  const fileName = path.slice(path.lastIndexOf("/") + 1);
  const load = async () => {
    const response = await fetch(path);
    if (response.ok) return response.arrayBuffer();
    throw new Error(response.status === 404 ? "it is no longer kept" : `the service answered ${response.status}`);
  };
  const button = h("button", { type: "button", class: "primary" }, "Open in Perfetto");
  button.onclick = async () => {
    say(status, "Waiting for Perfetto…");
    try {
      const outcomes = {
        opened: "Perfetto has the trace.",
        blocked: "The browser blocked Perfetto's window. Allow pop-ups for this page, then try again.",
        silent: `Perfetto did not answer from ${address.origin}.`,
      };
      say(status, outcomes[await openInPerfetto(address, { title, fileName, load })]);
    } catch (error) {
      say(status, `Cannot load the trace: ${/** @type {Error} */ (error).message}.`);
    }
  };
  return button;
}

/**
 * A UI on https may fetch a trace over plain http from one address only, so any other such link would lead nowhere.
 * @param {string} ui
 * @param {string} trace
 * @param {Stage} stage
 */
function directLink(ui, trace, stage) {
  const isBlocked = ui.startsWith("https:") && trace.startsWith("http:") && !trace.startsWith(LOCAL_TRACES);
  const query = [`url=${encodeURIComponent(trace)}`, zoomOf(stage)].filter(Boolean).join("&");
  return !isBlocked && link(`${ui.replace(/\/?$/, "/")}#!/?${query}`, "Perfetto link");
}

/** @param {string} base64 */
function decoded(base64) {
  try {
    return new TextDecoder().decode(Uint8Array.from(atob(base64), (byte) => byte.charCodeAt(0)));
  } catch {
    return "";
  }
}

/**
 * @param {ShownStage} shown
 * @param {Job} job
 */
function profileRun(shown, job) {
  const { title, stage, failure } = shown;
  const { kernels = [], dropped_metadata: dropped = [] } = stage;
  const ui = job.perfetto_ui;
  const [benchmark] = stage.cases;
  const traceUrl = keptAt(job, stage.trace_url);
  const path = traceUrl && besidePage(traceUrl);
  const status = h("p", { class: "muted", role: "status" });
  return h(
    "article",
    {},
    h(
      "header",
      {},
      h("h3", {}, `${title} `, benchmark && specElement(benchmark.spec)),
      stage.verdict !== "passed" && badge(VERDICTS[stage.verdict]),
      path && perfettoButton(perfettoAddress(ui, stage), { path, title: stage.trace_id ?? title }, status),
    ),
    status,
    benchmark?.message && excerpt(benchmark.message),
    failure && harnessOutput(shown),
    kernelTables(kernels),
    output("Report", decoded(stage.run.result["benchmark.0.report"] ?? ""), kernels.length === 0),
    !failure && harnessOutput(shown),
    dropped.length > 0 && warnings([`left out of the trace for its size: ${dropped.join(", ")}`]),
    facts({
      Profiler: stage.profile?.profiler,
      "Trace id": stage.trace_id && h("code", {}, stage.trace_id),
      Trace: path && h("a", { href: path, download: true }, "Download"),
      "To share": traceUrl && directLink(ui, traceUrl, stage),
    }),
  );
}

/**
 * One zip holds all the runs.
 * @param {Job} job
 * @param {Result} result
 */
function download(job, { runs, artifacts }) {
  const stages = Object.values(runs);
  const shared = stages.map((stage) => stage.share_url).find(isWebUrl);
  const kept = keptAt(job, shared);
  if (kept) return h("a", { class: "button", href: besidePage(kept), download: true }, "Download the profile");
  const onGitHub = stages.map((stage) => stage.profile?.download_url).find(isWebUrl);
  if (onGitHub && !artifacts.some((one) => one.public_download_url === onGitHub && hasExpired(one))) {
    return h("a", { class: "button", href: onGitHub }, "Download (needs a GitHub login)");
  }
  return (shared || onGitHub) && h("span", { class: "muted" }, "The profile's files are no longer kept.");
}

/**
 * Runs that did not pass come first, so that none hides behind the button.
 * @param {Job} job
 * @param {Result} result
 */
export function profilesCard(job, result) {
  const runs = startedStages(result)
    .filter(({ key }) => isProfile(key))
    .toSorted((a, b) => Number(a.stage.verdict === "passed") - Number(b.stage.verdict === "passed"));
  if (runs.length === 0) return null;
  const list = h("div");
  const failed = runs.filter(({ stage }) => stage.verdict !== "passed").length;
  const more = appendSome(list, runs, (run) => profileRun(run, job), Math.max(RUNS_SHOWN, failed));
  return card({ id: "profiles", title: "Profiles", aside: download(job, result) }, list, more);
}
