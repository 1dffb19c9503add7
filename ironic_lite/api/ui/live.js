// Keeping what is shown current, and knowing when it is not.
//
// Each visible window asks once a second what has changed. It holds no stream, because a browser has only six
// connections to a host for all its windows.

import { expected, get } from "./api.js";
import { hint, problem, update } from "./dom.js";
import { clock } from "./format.js";

const POLL = 1000;
const RETRY = 2000;
// Data counts as old once its renewal is overdue by this much.
const GRACE = 5000;
const MOST_REMEMBERED = 40;

/**
 * Something on the screen that is read from the API.
 * @typedef {{readAt: number | null, currentUntil: number, outage: string | null}} Source
 */

/** @type {Set<Source>} */
const sources = new Set();
/** @type {Set<(changes: Changes) => void>} */
export const listeners = new Set();
/**
 * The last data of recent screens, for coming back to one in an outage.
 * @type {Map<string, {data: any, readAt: number}>}
 */
const remembered = new Map();
/**
 * Nothing is read before the first cursor, so that no change falls between the two.
 * @type {Promise<unknown>}
 */
let hasCursor = Promise.resolve();
let onFreshness = () => {};

/** Whether all on the screen is current, and otherwise since when it is not. */
export function freshness() {
  const behind = [...sources].filter((source) => source.outage || Date.now() > source.currentUntil);
  const times = behind.flatMap((source) => source.readAt ?? []);
  return {
    isLive: behind.length === 0,
    isLate: behind.some((source) => source.outage || (source.currentUntil && Date.now() > source.currentUntil)),
    outage: behind.find((source) => source.outage)?.outage,
    readAt: times.length ? Math.min(...times) : null,
  };
}

/**
 * It does not end while the window is hidden.
 * @param {number} milliseconds
 */
async function pause(milliseconds) {
  await new Promise((resolve) => setTimeout(resolve, milliseconds));
  if (document.hidden) await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
}

/** @param {AbortSignal} signal @param {number | null} readAt */
function addSource(signal, readAt) {
  /** @type {Source} */
  const source = { readAt, currentUntil: 0, outage: null };
  sources.add(source);
  signal.addEventListener("abort", () => sources.delete(source));
  onFreshness();
  return source;
}

/**
 * Follow the changes for as long as somebody is signed in.
 * @param {AbortSignal} signal @param {() => void} showFreshness
 */
export function follow(signal, showFreshness) {
  remembered.clear();
  onFreshness = showFreshness;
  const source = addSource(signal, null);
  /** @type {number | null} */
  let cursor = null;

  /** @param {boolean} isFirst */
  async function poll(isFirst) {
    const asked = Date.now();
    try {
      /** @type {Changes} */
      const changes = await get("/fleet/changes", { after: cursor });
      if (Date.now() - asked < POLL) clock.offset = Date.parse(changes.time) - Date.now();
      cursor = changes.cursor;
      Object.assign(source, { readAt: asked, currentUntil: Date.now() + POLL + GRACE, outage: null });
      if (!isFirst) for (const listener of listeners) listener(changes);
    } catch (error) {
      source.outage = expected(error).message;
    }
    onFreshness();
  }

  hasCursor = poll(true);
  hasCursor.then(async () => {
    for (await pause(POLL); !signal.aborted; await pause(POLL)) await poll(false);
  });
}

/**
 * Keep `root` filled with what `draw` makes of what `load` reads. In an outage the last data stays.
 * It is read again after `every` milliseconds, and after a change that `concerns` it. The result asks for that at once.
 * @template T @param {HTMLElement} root @param {AbortSignal} signal
 * @param {{key: string, load: () => Promise<T>, draw: (data: T) => Child, every: (data: T) => number, concerns?: (changes: Changes) => boolean}} options
 */
export function watch(root, signal, { key, load, draw, every, concerns }) {
  const earlier = remembered.get(key), source = addSource(signal, earlier?.readAt ?? null);
  let isWanted = false, wake = () => {};
  update(root, earlier ? draw(earlier.data) : hint("Loading…"));

  function refresh() {
    isWanted = true;
    source.currentUntil = Math.min(source.currentUntil, Date.now() + GRACE);
    wake();
  }

  /** Returns the time until the next reading. */
  async function read() {
    const asked = Date.now();
    let interval = 10_000;
    try {
      const data = await load();
      remembered.delete(key);
      remembered.set(key, { data, readAt: asked });
      if (remembered.size > MOST_REMEMBERED) remembered.delete(remembered.keys().next().value);
      if (!signal.aborted) update(root, draw(data));
      interval = every(data);
    } catch (error) {
      const { isOutage, message } = expected(error);
      if (isOutage) {
        source.outage = message;
        if (!source.readAt) update(root, hint("This has not been read yet."));
        return RETRY;
      }
      remembered.delete(key);
      update(root, problem(message));
    }
    Object.assign(source, { readAt: asked, currentUntil: Date.now() + (isWanted ? 0 : interval) + GRACE, outage: null });
    return interval;
  }

  /** @param {Changes} changes */
  const listener = (changes) => (!changes.complete || source.outage || concerns?.(changes)) && refresh();
  listeners.add(listener);
  signal.addEventListener("abort", () => listeners.delete(listener));
  hasCursor.then(async () => {
    while (!signal.aborted) {
      const began = Date.now();
      isWanted = false;
      const interval = await read(), took = Date.now() - began;
      onFreshness();
      if (!isWanted) await new Promise((resolve) => setTimeout((wake = () => resolve(null)), interval));
      // A large reading rests as long as it took, so that no window keeps the API busy.
      await pause(Math.min(began + 2 * took - Date.now(), RETRY));
    }
  });
  return refresh;
}

/** @param {...string} resources @returns {(changes: Changes) => boolean} */
export const changesOf = (...resources) => (changes) => changes.resources.some((name) => resources.includes(name));
