// The artifact index of the job's run.

/** @import { Artifact, Job, Result } from "../types.js" */
import { h, link } from "../dom.js";
import { formatBytes, timeElement } from "../format.js";
import { table } from "../table.js";
import { card } from "./parts.js";

/**
 * An artifact may have expired since the result was stored, so its flag is not enough.
 * @param {Artifact} artifact
 */
export const hasExpired = ({ expired, expires_at }) =>
  expired || (expires_at !== null && Date.parse(expires_at) < Date.now());

/**
 * A build's listings would give the submission away, so they need a token, and the page's link is not enough.
 * @param {Artifact[]} artifacts
 */
function downloadHint(artifacts) {
  const { name } = artifacts.find((artifact) => artifact.name === "build-output") ?? artifacts[0];
  const [page, service] = [".", "../.."].map((path) => new URL(path, location.href).href);
  const command = `kernelpad download ${page} ${name} --server ${service.slice(0, -1)}`;
  return [
    h("p", { class: "note muted" }, "These are kept by the service. With the job's API token, this fetches one:"),
    h("pre", { class: "wrapped", tabindex: "0" }, command),
  ];
}

/**
 * @param {Job} job
 * @param {Result} result
 */
export function artifactsCard(job, { artifacts }) {
  if (artifacts.length === 0) return null;
  return card(
    { id: "artifacts", title: "Artifacts" },
    table("Artifacts", artifacts, [
      { title: "Name", kind: "name", cell: (one) => link(hasExpired(one) ? null : one.public_download_url, one.name) },
      { title: "Size", kind: "number", cell: (one) => formatBytes(one.size_in_bytes) },
      {
        title: "Expires",
        kind: "number",
        cell: (one) =>
          hasExpired(one) ? "Expired" : one.expires_at && timeElement(one.expires_at, { dateStyle: "medium" }),
      },
    ]),
    job.local
      ? downloadHint(artifacts)
      : h("p", { class: "note muted" }, "These links lead to GitHub, and need a login there."),
  );
}
