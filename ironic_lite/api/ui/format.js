// Numbers and times, as people read them.

import { h } from "./dom.js";

export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

export function bytes(size) {
  const power = Math.min(Math.floor(Math.log2(size || 1) / 10), 4);
  return `${+(size / 1024 ** power).toFixed(1)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

export function duration(seconds) {
  const [size, unit] = [[86400, "d"], [3600, "h"], [60, "min"]].find(([size]) => seconds >= 2 * size) ?? [1, "s"];
  return `${Math.floor(seconds / size)} ${unit}`;
}

/** "5 min ago" or "in 2 h", with the full time on hovering. */
export function relative(time) {
  if (!time) return null;
  const seconds = (Date.now() - new Date(time)) / 1000;
  const text = Math.abs(seconds) < 2 ? "now" : seconds > 0 ? `${duration(seconds)} ago` : `in ${duration(-seconds)}`;
  return h("time", { datetime: time, title: new Date(time).toLocaleString() }, text);
}
