// Brings the reader back to their place in the list. The browser cannot, since the rows arrive after the page does.

import { byId } from "../dom.js";

const rows = () => [...byId("jobs").querySelectorAll("tbody tr")];

/** @type {{id: string, top: number} | null} */
let wanted = history.state;

addEventListener("popstate", (event) => {
  wanted = event.state;
});

// Whatever leaves the list begins with a click. The place is kept by a row, since newer jobs push the others down.
byId("jobs-card").addEventListener(
  "click",
  ({ target }) => {
    const row = rows().find((one) => one.contains(/** @type {Node} */ (target))) ?? rows().at(-1);
    if (row) history.replaceState({ id: row.id, top: row.getBoundingClientRect().top }, "");
  },
  { capture: true },
);

/** Call this whenever the rows or the queues above them have been shown. Either may arrive first. */
export function returnToPlace() {
  if (rows().length === 0 || !byId("queues").hasChildNodes()) return;
  const row = wanted && document.getElementById(wanted.id);
  if (wanted && row) scrollBy(0, row.getBoundingClientRect().top - wanted.top);
  wanted = null;
}
