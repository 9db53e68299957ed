// The one shape that all charts are made of. charts.css draws it, by its kind.

import { h } from "../dom.js";

/**
 * Draws a mark between two places on an axis from 0 to 1. An end beyond the axis is cut off.
 * @param {string} kind
 * @param {number} from
 * @param {number} to
 */
export function mark(kind, from, to) {
  const element = h("i", { class: kind });
  element.classList.toggle("cut-start", from < 0);
  element.classList.toggle("cut-end", to > 1);
  element.style.setProperty("--from", String(Math.min(Math.max(from, 0), 1)));
  element.style.setProperty("--to", String(Math.min(Math.max(to, 0), 1)));
  return element;
}
