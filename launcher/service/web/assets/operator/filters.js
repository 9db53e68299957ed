// The filters of the job list. They are kept in the address, so that a view can be reloaded or passed on.

import { byId, h } from "../dom.js";
import { STATES, VERDICTS } from "../status.js";

const TYPING_PAUSE_MS = 300;

const form = /** @type {HTMLFormElement} */ (byId("filters"));
const fields = /** @type {(HTMLInputElement | HTMLSelectElement)[]} */ ([...form.elements]);

/** The filters that are set, as parameters of /v1/jobs. */
export function chosenFilters() {
  return new URLSearchParams(fields.filter((field) => field.value).map((field) => [field.name, field.value]));
}

/** @param {() => void} onChange */
export function setUpFilters(onChange) {
  for (const [name, looks] of Object.entries({ state: STATES, verdict: VERDICTS })) {
    form[name].append(...Object.entries(looks).map(([value, { word }]) => h("option", { value }, word)));
  }
  const given = new URLSearchParams(location.search);
  for (const field of fields) field.value = given.get(field.name) ?? "";

  let timer = 0;
  const apply = () => {
    const address = new URL(location.href);
    address.search = String(chosenFilters());
    history.replaceState(null, "", address);
    onChange();
  };
  form.oninput = (event) => {
    clearTimeout(timer);
    timer = setTimeout(apply, event.target instanceof HTMLSelectElement ? 0 : TYPING_PAUSE_MS);
  };
}
