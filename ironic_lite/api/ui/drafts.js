// What has been typed into a dialog and not yet sent. It outlives Escape, Back and a reload, but not the tab.

const PREFIX = "ironic-lite draft ";

/** @param {string} key */
export const readDraft = (key) => JSON.parse(sessionStorage.getItem(PREFIX + key) ?? "null");
/** @param {string} key @param {unknown} value */
export const keepDraft = (key, value) => sessionStorage.setItem(PREFIX + key, JSON.stringify(value));
/** @param {string} key */
export const dropDraft = (key) => sessionStorage.removeItem(PREFIX + key);

/**
 * Fill these controls from the draft, and keep the draft as they change.
 * @param {string} key @param {Record<string, HTMLInputElement | HTMLSelectElement>} controls
 */
export function draftOf(key, controls) {
  const named = Object.entries(controls), earlier = readDraft(key) ?? {};
  const keep = () => keepDraft(key, Object.fromEntries(named.map(([name, control]) => [name, control.value])));
  for (const [name, control] of named) {
    control.value = earlier[name] ?? control.value;
    control.addEventListener("input", keep);
  }
}
