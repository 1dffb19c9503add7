// Making and editing a baseline.

import { ApiError, InputError, orRefusal, request } from "./api.js";
import { ask } from "./dialog.js";
import { button, field, h, hint, input } from "./dom.js";
import { asText } from "./format.js";
import { differences } from "./records.js";
import { selectorInput } from "./selector.js";

/**
 * A list of records with these keys. What an edited record has beside them is kept.
 * @param {string} noun @param {Record<string, string>} titles by key @param {Record<string, any>[]} records
 */
function listEditor(noun, titles, records) {
  const rows = h("div.stack"), edited = new Set(records.map((record) => ({ ...record })));

  /** @param {Record<string, any>} record */
  function addRow(record) {
    const remove = () => {
      edited.delete(record);
      row.remove();
    };
    const row = h("div.fields",
      Object.entries(titles).map(([key, title]) => field(title, input({
        value: record[key] === undefined ? null : asText(record[key]),
        oninput: (event) => void (record[key] = event.target.value.trim() || undefined),
      }))),
      button("Remove", remove, { "aria-label": `Remove this ${noun}` }));
    edited.add(record);
    rows.append(row);
    return row;
  }

  for (const record of edited) addRow(record);
  return { element: [rows, h("div", button(`Add a ${noun}`, () => addRow({}).querySelector("input")?.focus()))], read: () => [...edited] };
}

/** @param {Record<string, any>[]} settings @param {Baseline["bios"]} stored */
function biosValues(settings, stored) {
  const names = settings.map(({ name }) => name);
  if (names.some((name, index) => !name || names.indexOf(name) < index)) throw new InputError("Each BIOS setting needs a name of its own.");
  /**
   * A BMC tells 5 from "5". Text in quotes stays text.
   * @param {string} text
   */
  const typed = (text) => (/^(true|false|0|-?[1-9]\d{0,14}|"[^"\\]*")$/.test(text) ? JSON.parse(text) : text);
  return Object.fromEntries(settings.map(({ name, value = "" }) => [name, value === stored[name] ? value : typed(value)]));
}

/** @param {{baseline: Baseline, etag: string} | null} shown null for a new one @param {() => void} [onSent] */
export function editBaseline(shown, onSent) {
  const stored = shown?.baseline;
  const name = input({ required: true, value: stored?.name }), description = input({ value: stored?.description });
  const where = selectorInput({ required: true, value: stored?.where });
  const firmware = listEditor("firmware image", { component: "Component", version: "Version", url: "URL", checksum: "Checksum" }, stored?.firmware ?? []);
  const bios = listEditor("BIOS setting", { name: "Setting", value: "Value" }, Object.entries(stored?.bios ?? {}).map(([key, value]) => ({ name: key, value })));

  /** @returns {Promise<import("./dialog.js").Outcome>} */
  async function send() {
    const body = {
      name: name.value.trim(),
      description: description.value.trim() || null,
      where: where.value.trim(),
      firmware: firmware.read(),
      bios: biosValues(bios.read(), stored?.bios ?? {}),
    };
    if (!shown || !stored) {
      location.hash = `/baselines/${(await request("POST", "/baselines", { body })).body.uuid}`;
      return;
    }
    // Only what was edited is sent, because a stored URL may be shown with its secret masked.
    const changed = Object.entries(body).filter(([key, value]) => JSON.stringify(value) !== JSON.stringify(stored[/** @type {keyof Baseline} */ (key)]));
    const patch = changed.map(([key, value]) => ({ op: "add", path: `/${key}`, value }));
    const path = `/baselines/${stored.uuid}`;
    const reply = patch.length > 0 && (await orRefusal(request("PATCH", path, { body: patch, etag: shown.etag })));
    if (!(reply instanceof ApiError)) return;
    if (reply.status !== 412) throw reply;
    const was = shown.baseline, { body: baseline, etag } = await request("GET", path);
    shown = { baseline, etag };
    return { again: differences(stored.name, was, baseline) };
  }

  ask({
    title: stored ? `Edit ${stored.name}` : "New baseline",
    verb: "Save",
    form: [h("div.fields", field("Name", name), field("Description", description)), field("Nodes", where), firmware.element, bios.element],
    onSent,
    propose: () => ({ content: hint("Saving changes no server. A rollout does that."), send }),
  });
}
