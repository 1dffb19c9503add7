// Putting a list of service steps together from those that the node offers.

import { get } from "./api.js";
import { h, hint, problem, update } from "./dom.js";

const title = (step) => `${step.interface}.${step.step}`;

/** JSON where it parses, unless the argument takes only text. The API checks the result. */
function valueOf(text, schema) {
  if (schema?.type === "string") return text;
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

export function stepPicker(node) {
  const chosen = new Map();
  const [order, warning] = [h("ol.chosen"), h("div")];
  const menu = h("select", h("option", { value: "" }, "Loading…"));
  // Not on change: arrow keys in a closed menu would add every step that they pass.
  const adder = h("button", { type: "button" }, "Add");

  function warn() {
    const reboots = [...chosen.values()].some((step) => step.requires_ramdisk);
    update(warning, reboots && h("p.warning", "This shuts the operating system down, and boots the agent's ramdisk."));
  }

  function add(step) {
    const remove = () => {
      chosen.delete(item);
      item.remove();
      menu.focus();
      warn();
    };
    const item = h("li",
      h("div", h("b", title(step)), h("button", { type: "button", "aria-label": `Remove ${title(step)}`, onclick: remove }, "Remove")),
      step.description && hint(step.description),
      Object.entries(step.argsinfo).map(([name, info]) =>
        h("label", name, h("input", {
          "data-argument": name,
          required: Boolean(info?.required),
          placeholder: info?.description ?? (info?.required ? "required" : "optional"),
        }))));
    chosen.set(item, step);
    order.append(item);
    warn();
  }

  get(`/nodes/${node.uuid}/steps?flow=service`).then(({ steps }) => {
    const group = (text, inBand) => steps.some((step) => step.in_band === inBand) &&
      h("optgroup", { label: text }, steps.map((step, index) => step.in_band === inBand && h("option", { value: index }, title(step))));
    update(menu, h("option", { value: "" }, "Choose…"), group("On the conductor", false), group("In the agent", true));
    adder.onclick = () => {
      if (menu.value) add(steps[menu.value]);
      menu.value = "";
    };
  }, (error) => update(warning, problem(error)));

  function read() {
    if (menu.value) throw new Error(`Add ${menu.selectedOptions[0].text} to the list first.`);
    if (!chosen.size) throw new Error("Add at least one step.");
    return [...chosen].map(([item, step]) => ({
      interface: step.interface,
      step: step.step,
      args: Object.fromEntries([...item.querySelectorAll("input")].filter((input) => input.value).map(
        ({ value, dataset: { argument } }) => [argument, valueOf(value, step.args?.properties[argument])])),
    }));
  }

  return { element: [order, h("div.adder", h("label", "Step", menu), adder), warning], read };
}
