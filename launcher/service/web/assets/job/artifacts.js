// The artifact index of the job's run.

/** @import { Artifact, Result } from "../types.js" */
import { h, isWebUrl, link } from "../dom.js";
import { formatBytes, timeElement } from "../format.js";
import { table } from "../table.js";
import { card } from "./parts.js";

/**
 * An artifact may have expired since the result was stored, so its flag is not enough.
 * @param {Artifact} artifact
 */
export const hasExpired = ({ expired, expires_at }) =>
  expired || (expires_at !== null && Date.parse(expires_at) < Date.now());

/** @param {Result} result */
export function artifactsCard({ artifacts }) {
  if (artifacts.length === 0) return null;
  const onGitHub = artifacts.some((artifact) => isWebUrl(artifact.public_download_url));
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
    h(
      "p",
      { class: "note muted" },
      onGitHub ? "These links lead to GitHub, and need a login there." : "These are files on the service's machine.",
    ),
  );
}
