// Brings the reader back to their place in the list. The browser cannot, since the rows arrive after the page does.

import { byId } from "../dom.js";

const rows = () => [...byId("jobs").querySelectorAll("tbody tr")];

// Whatever leaves the list begins with a click. The place is kept by a row, since newer jobs push the others down.
byId("jobs-card").addEventListener(
  "click",
  ({ target }) => {
    const row = rows().find((one) => one.contains(/** @type {Node} */ (target))) ?? rows().at(-1);
    if (row) history.replaceState({ id: row.id, top: row.getBoundingClientRect().top }, "");
  },
  { capture: true },
);

/** Call this as each part of the page arrives. Those above the row move it, and those below make room to scroll. */
export function returnToPlace() {
  /** @type {{id: string, top: number} | null} */
  const place = history.state;
  const row = place && document.getElementById(place.id);
  if (place && row) scrollBy(0, row.getBoundingClientRect().top - place.top);
}
