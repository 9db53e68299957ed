// Keeps one part of the page up to date, while the tab is shown.

import { say } from "../dom.js";
import { call } from "./api.js";

// All parts of the page share this period, so that they agree.
const PERIOD_MS = 2000;
// A service that is frozen takes a request and stays silent, so only a late answer shows that.
const PATIENCE_MS = 3000;

/**
 * @template Answer
 * @typedef {object} Options
 * @property {() => string} path
 * @property {(answer: Answer) => void} show
 * @property {Element} problem
 * @property {(connection: "live" | "lost") => void} [onConnection] is only for a route that always answers promptly
 */

/** @template Answer */
export class Poller {
  #options;
  #timer = 0;
  // An answer counts only if nothing was asked after it.
  #round = 0;

  /** @param {Options<Answer>} options */
  constructor(options) {
    this.#options = options;
  }

  /** Asks at once, and from then on at every period. */
  async refresh() {
    const { path, show, problem, onConnection = () => {} } = this.#options;
    const round = ++this.#round;
    this.#after(PATIENCE_MS, () => onConnection("lost"));
    try {
      const answer = await call("GET", path());
      if (round !== this.#round) return;
      onConnection("live");
      say(problem, "");
      show(answer);
    } catch (error) {
      if (round !== this.#round) return;
      onConnection("lost");
      say(problem, `${/** @type {Error} */ (error).message} Trying again.`);
    }
    this.#wait(PERIOD_MS);
  }

  /** @param {number} milliseconds */
  #wait(milliseconds) {
    this.#after(milliseconds, () => (document.hidden ? this.#wait(500) : this.refresh()));
  }

  /**
   * Replaces whatever was due next.
   * @param {number} milliseconds
   * @param {() => void} action
   */
  #after(milliseconds, action) {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(action, milliseconds);
  }
}
