// The filters of the job list.

import { byId, h } from "../dom.js";
import { STATES, VERDICTS } from "../status.js";
import { fromAddress, keepInAddress } from "./address.js";

const TYPING_PAUSE_MS = 300;

const form = /** @type {HTMLFormElement} */ (byId("filters"));
const fields = /** @type {(HTMLInputElement | HTMLSelectElement)[]} */ ([...form.elements]);

/** The filters that are set, as parameters of /v1/jobs. */
export function chosenFilters() {
  return new URLSearchParams(fields.map(({ name, value }) => [name, value.trim()]).filter(([, value]) => value));
}

/** @param {() => void} onChange */
export function setUpFilters(onChange) {
  for (const [name, looks] of Object.entries({ state: STATES, verdict: VERDICTS })) {
    form[name].append(...Object.entries(looks).map(([value, { word }]) => h("option", { value }, word)));
  }
  for (const field of fields) field.value = fromAddress(field.name);

  let timer = 0;
  const apply = () => {
    keepInAddress(Object.fromEntries(fields.map(({ name, value }) => [name, value])));
    onChange();
  };
  form.oninput = (event) => {
    clearTimeout(timer);
    timer = setTimeout(apply, event.target instanceof HTMLSelectElement ? 0 : TYPING_PAUSE_MS);
  };
}
