// Numbers, times and names, as people read them.

import { h } from "./dom.js";

/** Milliseconds by which the service's clock is ahead of this computer's. */
export const clock = { offset: 0, now: () => Date.now() + clock.offset };

/** @param {number} value */
export const number = (value) => value.toLocaleString("en");
/** @param {number} size @param {string} noun */
export const count = (size, noun) => `${number(size)} ${noun}${size === 1 ? "" : "s"}`;
/** @param {string} text */
export const capitalized = (text) => text.charAt(0).toUpperCase() + text.slice(1);
/** @param {Named} record */
export const label = (record) => record.name ?? record.uuid;
/** @param {StepName} step */
export const stepTitle = (step) => `${step.interface}.${step.step}`;
/** @param {unknown} value */
export const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value));
/**
 * So that web-9 comes before web-10.
 * @param {string} text
 */
export const naturalKey = (text) => text.toLowerCase().replace(/\d+/g, (digits) => digits.padStart(12, "0"));
/** @param {string} a @param {string} b */
export const compare = (a, b) => (a < b ? -1 : Number(a > b));

/**
 * "a, b, c and 7 more".
 * @param {string[]} names
 */
export function some(names, most = 8) {
  return names.slice(0, most).join(", ") + (names.length > most ? ` and ${number(names.length - most)} more` : "");
}

/** @param {number} size */
export function bytes(size) {
  const power = Math.min(Math.floor(Math.log2(size || 1) / 10), 4);
  return `${Number((size / 1024 ** power).toFixed(1))} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** @param {number} seconds */
export function duration(seconds) {
  const units = /** @type {const} */ ([[86400, "d"], [3600, "h"], [60, "min"]]);
  const [size, unit] = units.find(([length]) => seconds >= 2 * length) ?? [1, "s"];
  return `${Math.floor(seconds / size)} ${unit}`;
}

/**
 * From `start` to `end`, or until now.
 * @param {Time} start @param {Time | null} end
 */
export const secondsBetween = (start, end) => Math.max((end ? Date.parse(end) : clock.now()) - Date.parse(start), 0) / 1000;

/** @param {Time} time */
function fromNow(time) {
  const seconds = (clock.now() - Date.parse(time)) / 1000;
  return Math.abs(seconds) < 2 ? "now" : seconds > 0 ? `${duration(seconds)} ago` : `in ${duration(-seconds)}`;
}

/**
 * "5 min ago" or "in 2 h", with the full time on hovering.
 * @param {Time | null} time
 */
export const relative = (time) => time && h("time.relative", { datetime: time, title: time }, fromNow(time));

/** Ages go on growing while the API is away. */
export function renewRelativeTimes() {
  for (const element of document.querySelectorAll("time.relative")) {
    const text = fromNow(element.getAttribute("datetime") ?? "");
    if (element.textContent !== text) element.textContent = text;
  }
}

/** @param {Time | number} time */
export const timeOfDay = (time) => new Date(time).toLocaleTimeString("en-GB");
/** @param {Time} time */
export const day = (time) => new Date(time).toLocaleDateString([], { dateStyle: "medium" });

/** @template T, K @param {Iterable<T>} items @param {(item: T) => K} keyOf */
export function groupBy(items, keyOf) {
  /** @type {Map<K, T[]>} */
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item), group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}
