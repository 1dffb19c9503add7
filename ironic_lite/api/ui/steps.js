// Putting a list of steps together from those that a node offers.

import { expected, get, InputError } from "./api.js";
import { button, field, h, hint, input, problem, select, update } from "./dom.js";
import { dropDraft, keepDraft, readDraft } from "./drafts.js";
import { stepTitle } from "./format.js";

/**
 * A step in the list, with its arguments as they were typed.
 * @typedef {{offered: OfferedStep, typed: Record<string, string>}} Entry
 */

/**
 * JSON where it parses, unless the argument takes only text. The API checks the result.
 * @param {OfferedStep} step @param {string} name @param {string} text
 */
function valueOf(step, name, text) {
  if (step.args?.properties?.[name]?.type === "string") return text;
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

/** @param {string} nodeUuid @param {string} flow @returns {Promise<OfferedStep[]>} */
export const offeredSteps = async (nodeUuid, flow) => (await get(`/nodes/${nodeUuid}/steps`, { flow })).steps;

/** @param {string} draftKey */
export function stepPicker(draftKey) {
  /** @type {Entry[]} */
  const entries = readDraft(draftKey) ?? [];
  /** @type {OfferedStep[]} */
  let offered = [];
  const order = h("ol.chosen"), menu = select({ "": "Loading…" });
  const note = h("div", entries.length > 0 && hint("These steps are as you left them. They have not been sent."));
  const keep = () => keepDraft(draftKey, entries);

  function onListChange() {
    keep();
    order.replaceChildren(...entries.map(item));
    order.dispatchEvent(new Event("input", { bubbles: true }));
  }

  /** @param {Entry} entry */
  function item(entry) {
    const title = stepTitle(entry.offered);
    const remove = () => {
      entries.splice(entries.indexOf(entry), 1);
      onListChange();
      menu.focus();
    };
    return h("li",
      h("div", h("b", title), button("Remove", remove, { "aria-label": `Remove ${title}` })),
      entry.offered.description && hint(entry.offered.description),
      Object.entries(entry.offered.argsinfo).map(([name, info]) => field(name, input({
        value: entry.typed[name],
        required: Boolean(info?.required),
        placeholder: info?.description ?? (info?.required ? "required" : "optional"),
        oninput: (event) => {
          entry.typed[name] = event.target.value;
          keep();
        },
      }))));
  }

  // Not on change: arrow keys in a closed menu would add every step that they pass.
  function add() {
    const step = offered.find((each) => stepTitle(each) === menu.value);
    if (step) entries.push({ offered: step, typed: {} });
    menu.value = "";
    onListChange();
  }

  order.append(...entries.map(item));
  return {
    element: h("div.stack", note, order, h("div.adder", field("Step", menu), button("Add", add))),
    forget: () => dropDraft(draftKey),

    /** @param {Promise<OfferedStep[]>} steps */
    async offer(steps) {
      offered = await steps.catch((error) => {
        update(note, problem(expected(error).message));
        return [];
      });
      /** @param {string} text @param {boolean} inBand */
      const group = (text, inBand) => offered.some((step) => step.in_band === inBand) &&
        h("optgroup", { label: text }, offered.map((step) => step.in_band === inBand && h("option", stepTitle(step))));
      update(menu, h("option", { value: "" }, "Choose…"), group("On the conductor", false), group("In the agent", true));
    },

    /** @returns {RequestedStep[]} */
    read() {
      if (menu.value) throw new InputError(`Add ${menu.value} to the list first.`);
      if (!entries.length) throw new InputError("Add at least one step.");
      return entries.map(({ offered: step, typed }) => ({
        interface: step.interface,
        step: step.step,
        args: Object.fromEntries(Object.entries(typed).filter(([, text]) => text).map(([name, text]) => [name, valueOf(step, name, text)])),
      }));
    },
  };
}
