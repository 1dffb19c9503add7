// Fields for selectors and for the names of fields, with completion. The API parses them; this only suggests.

import { expected, get, InputError } from "./api.js";
import { h, input, update } from "./dom.js";
import { vocabulary } from "./fleet-nodes.js";
import { count } from "./format.js";

const SAMPLED_NODES = 100;
const SUGGESTED_VALUES = 200;
let lists = 0;

/**
 * A value as a selector must have it, so that it means only itself.
 * @param {string} value
 */
export const quoted = (value) => (/^[\w.:/+-]+( [\w.:/+-]+)*$/.test(value) ? value : `"${value.replace(/["\\*]/g, "\\$&")}"`);

/** @param {Named[]} nodes */
export async function selectorFor(nodes) {
  const byName = nodes.every((node) => node.name);
  const text = `${byName ? "name" : "uuid"} in (${nodes.map((node) => (byName ? quoted(node.name ?? "") : node.uuid))})`;
  if (text.length <= (await vocabulary()).longest_selector) return text;
  throw new InputError(`${count(nodes.length, "node")} are too many to name one by one. Choose them with a selector.`);
}

/** The fields that every node has, and the keys that the first nodes use. */
async function fieldNames() {
  const { fields } = await vocabulary();
  const { nodes } = await get("/fleet/nodes", { fields: "extra,properties", limit: SAMPLED_NODES });
  const names = new Set([...fields, "firmware.bios", "firmware.bmc"]);
  for (const node of nodes) {
    for (const root of ["extra", "properties"]) {
      for (const key of Object.keys(node[root])) names.add(`${root}.${/^[\w-]+$/.test(key) ? key : `"${key}"`}`);
    }
  }
  return [...names].sort();
}

/** @param {import("./dom.js").Attributes} attributes @param {(typed: string) => Promise<string[]>} suggest */
function withSuggestions(attributes, suggest) {
  const options = h("datalist", { id: `suggestions-${++lists}` });
  const control = input({ list: options.id, spellcheck: "false", autocapitalize: "off", ...attributes });
  async function renew() {
    const typed = control.value;
    // A field that the API does not know has no values. It says so when the selector is used.
    const found = await suggest(typed).catch((error) => expected(error) && []);
    if (control.value === typed) update(options, found.map((value) => h("option", { value })));
    control.after(options);
  }
  control.addEventListener("focus", renew);
  control.addEventListener("input", renew);
  return control;
}

/** @param {import("./dom.js").Attributes} attributes */
export function fieldInput(attributes) {
  /** @type {string[] | undefined} */
  let names;
  return withSuggestions(attributes, async () => (names ??= await fieldNames()));
}

/**
 * It completes the last term: first its field, and after the operator its value.
 * @param {import("./dom.js").Attributes} attributes
 */
export function selectorInput(attributes) {
  /** @type {string[] | undefined} */
  let names;
  /** @type {Map<string, Promise<Counts>>} */
  const values = new Map();
  return withSuggestions({ placeholder: "extra.rack=r1,firmware.bios<2.10", ...attributes }, async (typed) => {
    const [, before, name, operator] = /** @type {string[]} */ (typed.match(/^((?:.*,)?\s*)([^=!<>]*)([=!<>]*\s*)/s));
    if (!operator) return (names ??= await fieldNames()).filter((each) => each.startsWith(name)).map((each) => `${before}${each}=`);
    const counts = values.get(name) ?? get("/fleet/counts", { by: name.trim(), limit: SUGGESTED_VALUES });
    values.set(name, counts);
    return /** @type {Counts} */ (await counts).counts.flatMap(({ value }) => (value === null ? [] : `${before}${name}${operator}${quoted(value)}`));
  });
}
