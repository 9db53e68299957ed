// The axes of the timings chart. Each has evenly spaced ticks, the first and last at its ends.

/** @import { TimedCase } from "../types.js" */
import { timeUnitFor } from "../format.js";

const MAX_INTERVALS = 4;

/**
 * @typedef {object} Scale
 * @property {string[]} ticks
 * @property {(nanoseconds: number, one: TimedCase) => number} place from 0 to 1, or beyond if off the axis
 */

/**
 * The least of 1, 2, 2.5 and 5 times a power of ten that reaches `amount`.
 * @param {number} amount
 */
function roundStep(amount) {
  const power = 10 ** Math.floor(Math.log10(amount));
  return ([1, 2, 2.5, 5].find((factor) => factor * power >= amount) ?? 10) * power;
}

/** @param {number} amount */
const plain = (amount) => String(Number(amount.toPrecision(3)));

/**
 * @param {number} intervals
 * @param {(index: number) => string} label
 */
const ticksOf = (intervals, label) => Array.from({ length: intervals + 1 }, (_, index) => label(index));

/** @param {number} nanoseconds */
function timeTick(nanoseconds) {
  const unit = timeUnitFor(nanoseconds);
  return nanoseconds === 0 ? "0" : `${plain(nanoseconds / unit.size)} ${unit.symbol}`;
}

/**
 * The axis starts at zero. One slow run would squeeze all the means into a corner, so the worst times may lie beyond the end.
 * @param {TimedCase[]} cases
 * @returns {Scale}
 */
function linear(cases) {
  const reach = Math.max(
    ...cases.map((one) => Math.max(one.mean_ns + (one.err_ns ?? 0), Math.min(one.worst_ns ?? 0, one.mean_ns * 1.1))),
  );
  const step = roundStep(reach / MAX_INTERVALS);
  const intervals = Math.min(Math.ceil(reach / step), MAX_INTERVALS);
  return { ticks: ticksOf(intervals, (index) => timeTick(index * step)), place: (ns) => ns / (step * intervals) };
}

/**
 * @param {TimedCase[]} cases
 * @returns {Scale}
 */
function logarithmic(cases) {
  const powers = cases
    .flatMap((one) => [one.mean_ns, one.best_ns || one.mean_ns, one.worst_ns || one.mean_ns])
    .map(Math.log10);
  const first = Math.floor(Math.min(...powers));
  const decades = Math.max(Math.ceil(Math.max(...powers)) - first, 1);
  const step = Math.ceil(decades / (MAX_INTERVALS + 1));
  const intervals = Math.ceil(decades / step);
  return {
    ticks: ticksOf(intervals, (index) => timeTick(10 ** (first + index * step))),
    place: (ns) => (Math.log10(Math.max(ns, 0)) - first) / (step * intervals),
  };
}

/**
 * Draws each case against its own mean, which shows errors that are too small for a shared axis.
 * @param {TimedCase[]} cases
 * @returns {Scale}
 */
function relative(cases) {
  const step = roundStep(Math.max(...cases.map((one) => (one.err_ns ?? 0) / one.mean_ns), 0.001));
  return {
    ticks: [-2, -1, 0, 1, 2].map((n) => (n === 0 ? "mean" : `${n < 0 ? "−" : "+"}${plain(Math.abs(n) * step * 100)}%`)),
    place: (ns, one) => 0.5 + (ns / one.mean_ns - 1) / (4 * step),
  };
}

export const SCALES = { Linear: linear, Log: logarithmic, Relative: relative };

/**
 * @param {TimedCase[]} cases
 * @returns {keyof typeof SCALES}
 */
export function fittingScale(cases) {
  const means = cases.map((one) => one.mean_ns);
  return Math.max(...means) > 25 * Math.min(...means) ? "Log" : "Linear";
}
