// The page of `kernelpad view`: fetches the trace and hands it to Perfetto.

import { openInPerfetto } from "./perfetto.js";

/** @typedef {{ui: string, title: string, file_name: string, focus_ns?: [number, number]}} About */

const title = /** @type {HTMLElement} */ (document.getElementById("title"));
const status = /** @type {HTMLElement} */ (document.getElementById("status"));
const button = /** @type {HTMLButtonElement} */ (document.getElementById("open"));
const save = /** @type {HTMLAnchorElement} */ (document.getElementById("save"));

/** @param {string} name */
async function get(name) {
  const response = await fetch(name);
  if (!response.ok) throw new Error(`${name} answered ${response.status}`);
  return response;
}

/**
 * It opens zoomed to the kernels, with a margin.
 * @param {About} about
 */
function addressOf(about) {
  const address = new URL(about.ui);
  if (about.focus_ns && !address.hash) {
    const [start, end] = about.focus_ns;
    const margin = Math.ceil((end - start) / 20) + 1;
    address.hash = `!/?visStart=${Math.max(start - margin, 0)}&visEnd=${end + margin}`;
  }
  return address;
}

/**
 * @param {About} about
 * @param {ArrayBuffer} buffer
 */
async function handOver(about, buffer) {
  status.textContent = "Waiting for Perfetto…";
  const trace = { title: about.title, fileName: about.file_name, load: async () => buffer };
  status.textContent = {
    opened: "Perfetto has the trace. You can close this tab and stop kernelpad view.",
    blocked: "Ready. Allow pop-ups for this page to skip this step.",
    silent: `Perfetto did not answer from ${about.ui}. Check that it can be reached, or choose another with --perfetto-ui.`,
  }[await openInPerfetto(addressOf(about), trace)];
}

try {
  /** @type {About} */
  const about = await (await get("about.json")).json();
  document.title = title.textContent = about.title;
  save.download = about.file_name;
  const buffer = await (await get("trace")).arrayBuffer();
  button.onclick = () => handOver(about, buffer);
  button.disabled = false;
  await handOver(about, buffer);
} catch (error) {
  status.textContent = `Cannot load the trace: ${/** @type {Error} */ (error).message}. Is kernelpad view still running?`;
}
