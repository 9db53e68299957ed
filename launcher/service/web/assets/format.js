// Numbers and times as text, worded as the terminal's report words them.

import { h } from "./dom.js";

const TIME_UNITS = [
  { symbol: "ns", size: 1 },
  { symbol: "µs", size: 1e3 },
  { symbol: "ms", size: 1e6 },
];
const BYTE_UNITS = ["B", "KiB", "MiB", "GiB", "TiB"];
const RATE_PREFIXES = ["", "k", "M", "G", "T", "P"];

/** @type {Intl.DateTimeFormatOptions} */
export const DAY_AND_TIME = { month: "short", day: "numeric", hour: "numeric", minute: "2-digit" };

/**
 * This is like toFixed(), but an exact tie goes to the even digit, as in the terminal.
 * @param {number} amount
 * @param {number} decimals
 */
function fixed(amount, decimals) {
  const isTie = Math.abs((amount * 2 ** (decimals + 1)) % 2) === 1;
  return (isTie ? (2 * Math.round((amount * 10 ** decimals) / 2)) / 10 ** decimals : amount).toFixed(decimals);
}

/** @param {number} nanoseconds */
export function timeUnitFor(nanoseconds) {
  return TIME_UNITS.find((unit) => Math.abs(nanoseconds) < 999.5 * unit.size) ?? { symbol: "s", size: 1e9 };
}

/** @param {number} amount */
function decimalsForThreeDigits(amount) {
  return Math.abs(amount) < 9.995 ? 2 : Math.abs(amount) < 99.95 ? 1 : 0;
}

/** @param {number} nanoseconds */
export function formatNanoseconds(nanoseconds) {
  const unit = timeUnitFor(nanoseconds);
  const amount = nanoseconds / unit.size;
  return `${fixed(amount, decimalsForThreeDigits(amount))} ${unit.symbol}`;
}

/**
 * Uses as many decimals as it takes to show the error.
 * @param {number} meanNs
 * @param {number | null} errorNs
 */
export function formatMeasurement(meanNs, errorNs) {
  if (!errorNs) return formatNanoseconds(meanNs);
  const unit = timeUnitFor(meanNs);
  const [mean, error] = [meanNs / unit.size, errorNs / unit.size];
  const forMean = mean < 10 ? 2 : mean < 100 ? 1 : 0;
  const decimals = Math.min(Math.max(-Math.floor(Math.log10(error)), forMean), 4);
  return `${fixed(mean, decimals)} ± ${fixed(error, decimals)} ${unit.symbol}`;
}

/**
 * A wait, to the whole second.
 * @param {number} milliseconds
 */
export function formatElapsed(milliseconds) {
  const seconds = Math.max(Math.round(milliseconds / 1000), 0);
  const minutes = Math.floor(seconds / 60);
  if (minutes === 0) return `${seconds} s`;
  return minutes < 60 ? `${minutes} min ${seconds % 60} s` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

/** @param {number} milliseconds */
export function formatDuration(milliseconds) {
  if (milliseconds < 999.5) return milliseconds < 1 ? "< 1 ms" : `${milliseconds.toFixed(0)} ms`;
  return milliseconds < 59_950 ? `${(milliseconds / 1000).toFixed(1)} s` : formatElapsed(milliseconds);
}

/** @param {number} bytes */
export function formatBytes(bytes) {
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), BYTE_UNITS.length - 1);
  const amount = bytes / 1024 ** power;
  return `${fixed(amount, Number.isInteger(amount) ? 0 : 1)} ${BYTE_UNITS[power]}`;
}

/** @param {number} amount */
const threeDigits = (amount) => String(Number(amount.toPrecision(3)));

/** @param {number} bytesPerSecond */
export function formatBandwidth(bytesPerSecond) {
  const rate = bytesPerSecond / 1e9;
  return `${rate < 100 ? threeDigits(rate) : fixed(rate, 0)} GB/s`;
}

/** @param {number} perSecond */
export function formatOperations(perSecond) {
  const power = RATE_PREFIXES.findIndex((prefix, index) => perSecond < 999.5 * 1000 ** index || prefix === "P");
  return `${threeDigits(perSecond / 1000 ** power)} ${RATE_PREFIXES[power]}FLOP/s`;
}

/** @param {number} count */
export function formatCount(count) {
  return count.toLocaleString("en", { maximumFractionDigits: 0, roundingMode: "halfEven" });
}

/** @param {number} percent */
export function formatPercent(percent) {
  return `${fixed(percent, 1)}%`;
}

/** @param {number} percent */
export function formatChange(percent) {
  return (percent < 0 ? "" : "+") + formatPercent(percent);
}

/**
 * A speed-up, or one of its bounds.
 * @param {number} factor
 */
export function formatFactor(factor) {
  return factor < 0.1 ? String(Number(factor.toPrecision(2))) : fixed(factor, factor < 100 ? 2 : 0);
}

/**
 * Gives "1 job" or "1,200 jobs".
 * @param {number} count
 * @param {string} noun
 */
export function counted(count, noun) {
  return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {string} text */
export function capitalized(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/**
 * Shows the time in the reader's own zone and language.
 * @param {string} time
 * @param {Intl.DateTimeFormatOptions} options
 */
export function timeElement(time, options = { dateStyle: "medium", timeStyle: "short" }) {
  return h("time", { datetime: time, title: time }, new Date(time).toLocaleString(undefined, options));
}
