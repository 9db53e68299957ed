// The job page. Its address holds the job's secret, and all else comes from job.json and the events beside it.

/** @import { Job, PrivateJob, Result } from "../types.js" */
import { byId, fill, h, say, showConnection } from "../dom.js";
import { timeElement } from "../format.js";
import { lookOf } from "../status.js";
import { artifactsCard } from "./artifacts.js";
import { auditCard } from "./audit.js";
import { buildCard } from "./build.js";
import { candidatesCard } from "./candidates.js";
import { isProfile } from "./cases.js";
import { explorationCard, taskCheckCard } from "./findings.js";
import { follow } from "./follow.js";
import { machineCard } from "./machine.js";
import { profilesCard } from "./profiles.js";
import { stageCards } from "./stages.js";
import { heading, nameOf, summaryCard } from "./summary.js";
import { timelineCard } from "./timeline.js";
import { comparedCasesCard, variantsCard } from "./variants.js";

/**
 * @param {Job} job
 * @param {Result} result
 */
function details(job, result) {
  const [stages, profiles] = [stageCards(result), profilesCard(job, result)];
  const leadsWithProfile = isProfile(result.summary.failures[0]?.stage ?? "");
  return [
    taskCheckCard(result),
    explorationCard(result),
    candidatesCard(result),
    variantsCard(result),
    comparedCasesCard(result),
    ...(leadsWithProfile ? [profiles, ...stages] : [...stages, profiles]),
    auditCard(result),
    buildCard(result),
    timelineCard(job),
    h("div", { class: "pair" }, machineCard(result), artifactsCard(job, result)),
    h(
      "footer",
      { class: "dotted muted" },
      job.expires_at && h("span", {}, "Anyone with this link can see the page until ", timeElement(job.expires_at)),
      h("span", {}, h("a", { href: "job.json" }, "View as JSON")),
    ),
  ];
}

/** @param {Job | PrivateJob} job */
function show(job) {
  const { word } = lookOf(job);
  document.title = `${word} · ${nameOf(job)} · kernelpad`;
  say(byId("announcement"), word);
  fill(byId("job"), heading(job), summaryCard(job), job.mode !== "private" && job.result && details(job, job.result));
}

const end = await follow({ onJob: show, onConnection: showConnection });
showConnection("over");
if (end === "gone") {
  fill(byId("job"), h("div", { class: "card lone" }, h("h1", {}, "This job is no longer kept")));
}
// The cards did not exist yet when the browser looked for the one that the address names.
document.getElementById(location.hash.slice(1))?.scrollIntoView();
