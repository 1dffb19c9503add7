// The nodes that a selector selects. They are read once, and after that only those that have changed.

import { get, list, listAmong } from "./api.js";
import { listeners } from "./live.js";

const PATH = "/fleet/overview";
// With more changed nodes than this, the whole list is read sooner than they are.
const MOST_SINGLE_READS = 800;
// With a selector any longer, or with more terms, there may be no room to add the changed nodes to it.
const LONGEST_NARROWED = 1000;
const MOST_NARROWED_TERMS = 30;
// Facts have no events. So the whole list is read again after this long, or after 30 times as long as that took.
const SHORTEST_LIFE = 30_000;

class FleetNodes {
  /** @param {string} where */
  constructor(where) {
    this.where = where;
    /**
     * A changed node is a new object, so what is derived from one never goes stale.
     * @type {Map<string, FleetNode>}
     */
    this.byUuid = new Map();
    /** @type {Set<string>} */
    this.changed = new Set();
    this.expiresAt = 0;
    /** Counts the readings that have brought something. */
    this.edition = 0;
    /** False until the last page has come once. */
    this.isComplete = false;
    /** Called when a page of the first reading has come, and more are to follow. */
    this.onPage = () => {};
    /** @type {Promise<unknown>} */
    this.reading = Promise.resolve();
  }

  /** @param {Changes} changes */
  note(changes) {
    for (const uuid of changes.nodes) this.changed.add(uuid);
    if (!changes.complete) this.expiresAt = 0;
  }

  /** Readings never overlap, so an older one cannot undo a newer. */
  async renew() {
    const read = () => this.read();
    await (this.reading = this.reading.then(read, read));
  }

  /**
   * A later reading is taken only when it is whole, so that a complete list never shrinks to a part.
   * @param {FleetNode[]} nodes
   */
  takePart(nodes) {
    if (this.isComplete) return;
    this.byUuid = new Map(nodes.map((node) => [node.uuid, node]));
    this.edition += 1;
    this.onPage();
  }

  async read() {
    const { where } = this, uuids = [...this.changed], began = Date.now();
    const canNarrow = where.length <= LONGEST_NARROWED && where.split(",").length <= MOST_NARROWED_TERMS;
    const isWhole = began > this.expiresAt || uuids.length > (canNarrow ? MOST_SINGLE_READS : 0);
    if (!isWhole && !uuids.length) return;
    this.changed.clear();
    if (isWhole) this.expiresAt = Infinity;
    /** @type {FleetNode[]} */
    const nodes = await (isWhole ? list(PATH, "nodes", { where }, (part) => this.takePart(part)) : listAmong(PATH, uuids, { where })).catch((error) => {
      this.expiresAt = 0;
      throw error;
    });
    if (isWhole) this.byUuid.clear();
    for (const uuid of uuids) this.byUuid.delete(uuid);
    for (const node of nodes) this.byUuid.set(node.uuid, node);
    if (this.expiresAt === Infinity) this.expiresAt = Date.now() + Math.max(SHORTEST_LIFE, 30 * (Date.now() - began));
    this.isComplete = true;
    this.edition += 1;
  }
}

/**
 * The last selection is kept while other views are shown, so that Back needs no new list.
 * @type {FleetNodes | null}
 */
let latest = null;
/** @type {Vocabulary | null} */
let words = null;
listeners.add((changes) => latest?.note(changes));

/** @param {string} where */
export const fleetNodes = (where) => (latest = latest?.where === where ? latest : new FleetNodes(where));
/** @returns {Promise<Vocabulary>} */
export const vocabulary = async () => (words ??= await get("/fleet/vocabulary"));

/** The next user may see other nodes. */
export function forgetFleet() {
  latest = null;
}
