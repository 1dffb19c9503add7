// Finding nodes by typed words.

/** @type {(keyof FleetNode)[]} */
const SEARCHED = [
  "name", "uuid", "description", "driver", "resource_class", "conductor_group", "provision_state", "maintenance_reason",
  "failure", "last_error", "make", "model", "health", "firmware.bios", "firmware.bmc",
];

/** @template T @param {(node: FleetNode) => T} derive @returns {(node: FleetNode) => T} */
export function remembered(derive) {
  const known = new WeakMap();
  return (node) => known.get(node) ?? known.set(node, derive(node)).get(node);
}

const textOf = remembered((node) => SEARCHED.map((name) => node[name]).join("\n").toLowerCase());

/**
 * A node must have every word, and every phrase in quotes. The name of a state means that state, and not its words.
 * @param {string} typed @param {string[]} provisionStates @returns {(node: FleetNode) => boolean}
 */
export function matcher(typed, provisionStates) {
  /** @type {Map<string, (node: FleetNode) => boolean>} */
  const states = new Map([["maintenance", (node) => node.maintenance], ["in maintenance", (node) => node.maintenance]]);
  for (const state of ["power on", "power off"]) states.set(state, (node) => node.power_state === state);
  for (const state of provisionStates) if (state.includes(" ")) states.set(state, (node) => node.provision_state === state);
  const part = new RegExp(`"([^"]*)"?|(${[...states.keys()].join("|")})(?!\\S)|(\\S+)`, "g");
  const tests = [...typed.toLowerCase().replace(/\s+/g, " ").matchAll(part)].map(([, phrase, state, word]) =>
    states.get(state) ?? ((/** @type {FleetNode} */ node) => textOf(node).includes(phrase ?? word)));
  return (node) => tests.every((test) => test(node));
}
