// One request to each of some nodes: what it would do to them, and sending it only to nodes that are still as shown.

import { ApiError, expected, InputError, orRefusal, request } from "./api.js";
import { NO_ANSWER } from "./dialog.js";
import { h, hint, problem, warning } from "./dom.js";
import { combined, effectWarnings, stepList } from "./effects.js";
import { count, groupBy, label, some } from "./format.js";
import { differences } from "./records.js";

const MOST_NODES = 500;
// Of a browser's six connections, two stay free for the screen.
const AT_ONCE = 4;

/** @typedef {{method: string, path: string, body?: unknown}} NodeRequest */

/** @param {string} id @returns {Promise<Offer>} */
export async function readOffer(id) {
  const { body, etag } = await request("GET", `/nodes/${id}/actions`);
  return { ...body, etag };
}

/** @template T, R @param {T[]} items @param {(item: T) => Promise<R>} work */
async function inTurns(items, work) {
  /** @type {R[]} */
  const results = [];
  const queue = items.entries();
  await Promise.all(Array.from({ length: AT_ONCE }, async () => {
    for (const [index, item] of queue) results[index] = await work(item);
  }));
  return results;
}

/**
 * A reboot shows only in the time of the last power change. The rest of what the conductor keeps for itself is left out.
 * @param {FullNode} node
 */
const comparable = (node) => ({
  ...node, driver_internal_info: null, reservation: null, conductor: null,
  last_power_state_change: node.driver_internal_info.last_power_state_change,
});

export class NodeRequests {
  /** @param {Named[]} nodes */
  constructor(nodes) {
    this.isSingle = nodes.length === 1;
    /** Those that have not been sent the request yet. */
    this.nodes = nodes;
    /**
     * As the dialog shows them.
     * @type {Map<string, Offer | ApiError>}
     */
    this.offers = new Map();
  }

  /** Read the nodes that are not known yet. */
  async read() {
    if (this.nodes.length > MOST_NODES) throw new InputError(`This acts on at most ${MOST_NODES} nodes at a time. For more, make a rollout.`);
    await inTurns(this.nodes.filter(({ uuid }) => !this.offers.has(uuid)), async ({ uuid }) => {
      const offer = await orRefusal(readOffer(uuid));
      // An earlier reading may have come in and been shown meanwhile.
      if (!this.offers.has(uuid)) this.offers.set(uuid, offer);
    });
  }

  /** @param {Named} node @param {string} name @returns {{offer: Offer, action: Action} | {refusal: string}} */
  verdict(node, name) {
    const offer = /** @type {Offer | ApiError} */ (this.offers.get(node.uuid));
    if (offer instanceof ApiError) return { refusal: offer.message };
    const action = offer.actions.find((each) => each.name === name);
    if (!action) return { refusal: `This is not open to you while ${label(node)} is in "${offer.node.provision_state}".` };
    return action.refusal ? { refusal: action.refusal } : { offer, action };
  }

  /**
   * @param {string} name of the action @param {() => NodeRequest} build
   * @param {(RequestedStep & Effects)[]} [requested] steps that the user has chosen
   * @returns {Promise<import("./dialog.js").Proposal>}
   */
  async propose(name, build, requested = []) {
    await this.read();
    const verdicts = this.nodes.map((node) => this.verdict(node, name));
    const refusals = verdicts.flatMap((each) => ("refusal" in each ? [each.refusal] : []));
    const able = verdicts.flatMap((each) => ("action" in each ? [each] : []));
    const refused = [refusals.slice(0, 5).map(problem), refusals.length > 5 && hint(`So are ${count(refusals.length - 5, "more node")}.`)];
    if (!able.length) return { content: refused };
    const effects = combined([...able.map(({ action }) => action), ...requested]);
    const cautions = able.flatMap(({ offer, action }) => action.cautions.map(({ text }) => ({ text, node: label(offer.node) })));
    const [first] = able, steps = [...first.action.steps, ...requested];
    return {
      content: [
        this.isSingle
          ? hint(`It is in "${first.offer.node.provision_state}", with ${first.offer.node.power_state ?? "its power unknown"}.`)
          : h("p", h("b", count(able.length, "node")), `: ${some(able.map(({ offer }) => label(offer.node)), 40)}`),
        steps.length > 0 && [h("p", "These steps will run:"), stepList(steps)],
        effectWarnings(effects, able.some(({ offer }) => offer.has_instance)),
        [...groupBy(cautions, ({ text }) => text)].map(([text, same]) =>
          warning([text, !this.isSingle && ` (${some(same.map(({ node }) => node))})`])),
        refusals.length > 0 && [h("p", "These are left out:"), refused],
      ],
      isDangerous: effects.destroys_data || effects.stops_instance || name === "abort",
      mustType: this.isSingle ? effects.destroys_data && label(first.offer.node) : effects.stops_instance && count(able.length, "node"),
      send: () => this.send(able.map(({ offer }) => offer), build()),
    };
  }

  /** @param {Offer[]} offers @param {NodeRequest} wanted @returns {Promise<import("./dialog.js").Outcome>} */
  async send(offers, { method, path, body }) {
    let isAway = false;
    const results = await inTurns(offers, async (offer) => {
      // Once one request has had no answer, the rest are held back.
      if (isAway) return { offer, kind: "held back", message: "" };
      try {
        await request(method, `/nodes/${offer.node.uuid}/${path}`, { body, etag: offer.etag });
        return { offer, kind: "done", message: "" };
      } catch (error) {
        const { isOutage, status, message } = expected(error);
        isAway ||= isOutage;
        return { offer, kind: isOutage ? "unknown" : status === 412 ? "changed" : "refused", message };
      }
    });
    /** @param {string} kind */
    const those = (kind) => results.filter((result) => result.kind === kind);
    /** @param {string} kind */
    const names = (kind) => some(those(kind).map(({ offer }) => label(offer.node)), 40);
    if (those("done").length === results.length) return undefined;
    const report = [
      names("done") && hint(`Accepted for ${names("done")}.`),
      those("refused").map(({ message }) => problem(message)),
    ];
    if (isAway) {
      const untouched = [names("held back"), names("changed")].filter(Boolean).join(", ");
      return { final: [report, problem(`${names("unknown")}: ${NO_ANSWER}`), hint(`${those("unknown")[0].message} The node's runs show what came of it.`),
        untouched && hint(`Nothing was done to ${untouched}.`)] };
    }
    this.nodes = results.filter(({ kind }) => kind !== "done").map(({ offer }) => offer.node);
    this.offers.clear();
    await this.read().catch(expected);
    return { again: [report, those("changed").map(({ offer }) => {
      const now = this.offers.get(offer.node.uuid);
      return differences(label(offer.node), comparable(offer.node), comparable(!now || now instanceof ApiError ? offer.node : now.node));
    })] };
  }
}
