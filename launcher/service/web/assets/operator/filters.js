// The filters of the job list.

import { byId, h } from "../dom.js";
import { STATES, VERDICTS } from "../status.js";
import { fromAddress, keepInAddress } from "./address.js";

const TYPING_PAUSE_MS = 300;
// A link to a job's page, to its run on GitHub or to the job in the API finds that job, in whichever field it is pasted.
const LINKS = { page: /\/s\/([\w-]{16,})/, run: /\/actions\/runs\/(\d+)/, id: /\/v1\/jobs\/([\w-]+)/ };

const form = /** @type {HTMLFormElement} */ (byId("filters"));
const fields = /** @type {(HTMLInputElement | HTMLSelectElement)[]} */ ([...form.elements]);

/** @param {{name: string, value: string}} field */
function parameterOf({ name, value }) {
  for (const [parameter, pattern] of Object.entries(LINKS)) {
    const found = pattern.exec(value);
    if (found) return [parameter, found[1]];
  }
  return [name, value.trim()];
}

/** The filters that are set, as parameters of /v1/jobs. */
export function chosenFilters() {
  return new URLSearchParams(fields.map(parameterOf).filter(([, value]) => value));
}

export function readFiltersFromAddress() {
  for (const field of fields) field.value = fromAddress(field.name);
}

/**
 * @param {string} name
 * @param {string} value
 */
export function filterBy(name, value) {
  form[name].value = value;
  form[name].dispatchEvent(new Event("input", { bubbles: true }));
  form[name].focus();
}

/** @param {() => void} onChange */
export function setUpFilters(onChange) {
  for (const [name, looks] of Object.entries({ state: STATES, verdict: VERDICTS })) {
    form[name].append(...Object.entries(looks).map(([value, { word }]) => h("option", { value }, word)));
  }
  readFiltersFromAddress();

  let timer = 0;
  const apply = () => {
    keepInAddress({ ...Object.fromEntries(fields.map(({ name, value }) => [name, value])), pages: "" });
    onChange();
  };
  form.oninput = (event) => {
    clearTimeout(timer);
    timer = setTimeout(apply, event.target instanceof HTMLSelectElement ? 0 : TYPING_PAUSE_MS);
  };
}
