// Keeps one part of the page up to date, while the tab is shown.

import { say } from "../dom.js";
import { call } from "./api.js";

// All parts of the page share this period, so that they agree.
const PERIOD_MS = 2000;

/** @template Answer */
export class Poller {
  #options;
  #timer = 0;
  // An answer counts only if nothing was asked after it.
  #round = 0;

  /** @param {{path: () => string, show: (answer: Answer) => void, problem: Element}} options */
  constructor(options) {
    this.#options = options;
  }

  /** Asks at once, and from then on at every period. */
  async refresh() {
    const { path, show, problem } = this.#options;
    this.stop();
    const round = this.#round;
    try {
      const answer = await call("GET", path());
      if (round !== this.#round) return;
      show(answer);
      say(problem, "");
    } catch (error) {
      if (round !== this.#round) return;
      say(problem, `${/** @type {Error} */ (error).message} Trying again.`);
    }
    this.#wait(PERIOD_MS);
  }

  stop() {
    clearTimeout(this.#timer);
    this.#round += 1;
  }

  /** @param {number} milliseconds */
  #wait(milliseconds) {
    this.#timer = setTimeout(() => (document.hidden ? this.#wait(500) : this.refresh()), milliseconds);
  }
}
