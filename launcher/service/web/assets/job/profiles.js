// The profile runs, with the ways to their traces.

/** @import { Result, Stage, StartedStage } from "../types.js" */
import { appendSome, h, isWebUrl, link, say } from "../dom.js";
import { openInPerfetto } from "../perfetto.js";
import { badge, VERDICTS } from "../status.js";
import { casesIn, isProfile, startedStages } from "./cases.js";
import { kernelTables } from "./kernels.js";
import { card, excerpt, facts, harnessOutput, output, specElement, warnings } from "./parts.js";

const RUNS_SHOWN = 5;
const LOCAL_TRACES = "http://127.0.0.1:9001/";

/**
 * A kept file's /s/TOKEN/NAME, relative to the page, which may have been reached by another address than the public one.
 * @param {string} url
 */
const besidePage = (url) => `../${new URL(url).pathname.split("/").slice(-2).join("/")}`;

/**
 * The UI, zoomed as the run's direct link has it.
 * @param {string} ui
 * @param {Stage} stage
 */
function perfettoAddress(ui, stage) {
  const address = new URL(ui);
  const zoom = stage.perfetto_url?.match(/&(visStart=\d+&visEnd=\d+)/);
  if (zoom && !address.hash) address.hash = `!/?${zoom[1]}`;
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
 * @param {Stage} stage
 */
function directLink({ perfetto_url: url, trace_url: trace = "" }) {
  const isBlocked = url?.startsWith("https:") && trace.startsWith("http:") && !trace.startsWith(LOCAL_TRACES);
  return isWebUrl(url) && !isBlocked && link(url, "Perfetto link");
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
 * @param {{key: string, stage: StartedStage}} run
 * @param {string} ui
 */
function profileRun({ key, stage }, ui) {
  const { kernels = [], dropped_metadata: dropped = [], trace_url: traceUrl } = stage;
  const [benchmark] = casesIn(stage.run.result, "benchmark");
  const path = isWebUrl(traceUrl) && besidePage(traceUrl);
  const status = h("p", { class: "muted", role: "status" });
  return h(
    "article",
    {},
    h(
      "header",
      {},
      h("h3", {}, `Benchmark ${key.slice(key.indexOf(".") + 1)} `, benchmark && specElement(benchmark.spec)),
      stage.verdict !== "passed" && badge(VERDICTS[stage.verdict]),
      path && perfettoButton(perfettoAddress(ui, stage), { path, title: stage.trace_id ?? key }, status),
    ),
    status,
    benchmark?.message && excerpt(benchmark.message),
    kernelTables(kernels),
    output("Report", decoded(stage.run.result["benchmark.0.report"] ?? ""), kernels.length === 0),
    harnessOutput(stage),
    dropped.length > 0 && warnings([`left out of the trace for its size: ${dropped.join(", ")}`]),
    facts({
      Profiler: stage.profile?.profiler,
      "Trace id": stage.trace_id && h("code", {}, stage.trace_id),
      Trace: path && h("a", { href: path, download: true }, "Download"),
      "To share": directLink(stage),
    }),
  );
}

/**
 * One zip holds all the runs.
 * @param {Stage[]} stages
 */
function download(stages) {
  const kept = stages.map((stage) => stage.share_url).find(isWebUrl);
  if (kept) return h("a", { class: "button", href: besidePage(kept), download: true }, "Download the profile");
  const onGitHub = stages.map((stage) => stage.profile?.download_url).find(isWebUrl);
  return onGitHub && h("a", { class: "button", href: onGitHub }, "Download (needs a GitHub login)");
}

/**
 * @param {Result} result
 * @param {string} ui the address of the Perfetto UI
 */
export function profilesCard(result, ui) {
  const runs = startedStages(result).filter(({ key }) => isProfile(key));
  if (runs.length === 0) return null;
  const list = h("div");
  const more = appendSome(list, runs, (run) => profileRun(run, ui), RUNS_SHOWN);
  return card({ id: "profiles", title: "Profiles", aside: download(runs.map((run) => run.stage)) }, list, more);
}
