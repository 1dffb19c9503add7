// Building and updating elements. Strings only ever become text nodes.

/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: any) => unknown)>} Attributes */

const HANDLERS = /** @type {const} */ (["onclick", "onchange", "onkeydown"]);

/** @param {Child[]} children @returns {Node[]} */
function toNodes(children) {
  return children.flatMap((child) => {
    if (Array.isArray(child)) return toNodes(child);
    if (child instanceof Node) return [child];
    return child || child === 0 ? [new Text(String(child))] : [];
  });
}

/**
 * h("a.class", {href}, ...children). The attributes may be left out. False, null and "" children are left out.
 * @param {string} name @param {...(Child | Attributes)} rest
 */
export function h(name, ...rest) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag);
  const attributes = /** @type {Attributes} */ (rest[0]?.constructor === Object ? rest.shift() : {});
  for (const [key, value] of Object.entries(attributes)) {
    if (typeof value === "function") Object.assign(element, { [key]: value });
    else if (value != null && value !== false) setAttribute(element, key, value === true ? "" : String(value));
  }
  if (classes.length) element.classList.add(...classes);
  for (const child of toNodes(/** @type {Child[]} */ (rest))) element.append(child);
  return element;
}

/** @param {HTMLElement} element @param {string} name @param {string} value */
function setAttribute(element, name, value) {
  // The Content-Security-Policy rules out style attributes, but not the style object.
  if (name === "style") element.style.cssText = value;
  else element.setAttribute(name, value);
}

/** @param {Node | undefined} node */
const keyOf = (node) => (node instanceof HTMLElement ? node.dataset.key : undefined);

/**
 * Give `parent` these children by changing only what differs, so that focus, selection and scrolling survive.
 * An element with a `data-key` never turns into one with another key. Whatever can be pressed needs that.
 * @param {Element} parent @param {...Child} children
 */
export function update(parent, ...children) {
  const wanted = toNodes(children), wantedKeys = new Set(wanted.map(keyOf));
  for (const child of [...parent.children]) if (keyOf(child) && !wantedKeys.has(keyOf(child))) child.remove();
  const byKey = new Map([...parent.children].map((child) => [keyOf(child), child]));
  let here = parent.firstChild;
  for (const next of wanted) {
    const fits = here && !keyOf(here) && here.nodeName === next.nodeName;
    const old = keyOf(next) ? byKey.get(keyOf(next)) : fits ? here : null;
    if (old && old === here) here = here.nextSibling;
    else parent.insertBefore(old ?? next, here);
    if (old && old !== next) morph(old, next);
  }
  while (here) {
    const surplus = here;
    here = here.nextSibling;
    surplus.remove();
  }
}

/** @param {Node} old @param {Node} next */
function morph(old, next) {
  if (!(old instanceof HTMLElement && next instanceof HTMLElement)) {
    if (old.nodeValue !== next.nodeValue) old.nodeValue = next.nodeValue;
    return;
  }
  // Whether it is unfolded is the user's choice.
  if (old instanceof HTMLDetailsElement) next.toggleAttribute("open", old.open);
  if (old instanceof HTMLInputElement) old.checked = next.hasAttribute("checked");
  for (const name of old.getAttributeNames()) if (!next.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of next.attributes) if (old.getAttribute(name) !== value) setAttribute(old, name, value);
  for (const name of HANDLERS) if (old[name] !== next[name]) Object.assign(old, { [name]: next[name] });
  update(old, [...next.childNodes]);
}

/** @param {Child} text */
export const problem = (text) => h("p.problem", { role: "alert" }, text);
/** @param {Child} text */
export const warning = (text) => h("p.warning", text);
/** @param {...Child} text */
export const hint = (...text) => h("p.hint", text);
/** @param {string} tone @param {string} text */
export const badge = (tone, text) => h(`span.badge.${tone}`, text);
/** @param {string} title @param {...Child} body */
export const card = (title, ...body) => h("section.card", { "aria-label": title, "data-key": title }, h("h2", title), body);
/** @param {string} title @param {...Child} beside */
export const heading = (title, ...beside) => h("div.title", h("h1", title), beside);
/** @param {string} text @param {(event: MouseEvent) => unknown} onclick @param {Attributes} [more] */
export const button = (text, onclick, more) => h("button", { type: "button", "data-key": text, onclick, ...more }, text);
/** @param {Attributes} [attributes] */
export const input = (attributes) => /** @type {HTMLInputElement} */ (h("input", { autocomplete: "off", ...attributes }));
/** @param {string} text @param {HTMLElement} control */
export const field = (text, control) => h("label", text, control);

/** @param {Record<string, string>} options the text of each value @param {Attributes} [attributes] */
export const select = (options, attributes = {}) =>
  /** @type {HTMLSelectElement} */ (h("select", attributes, Object.entries(options).map(([value, text]) => h("option", { value }, text))));

/** @param {Record<string, Child>} pairs those without a value are left out */
export const facts = (pairs) =>
  h("dl", Object.entries(pairs).map(([name, value]) => Boolean(value) && [h("dt", name), h("dd", value)]));

/**
 * On a phone each row becomes a block, in which a cell stands beside its heading.
 * @template T @param {T[]} items @param {Record<string, (item: T) => Child>} columns @param {(item: T) => string} [keyOfItem]
 */
export const table = (items, columns, keyOfItem) =>
  h("table",
    h("thead", h("tr", Object.keys(columns).map((title) => h("th", title)))),
    h("tbody", items.map((item) =>
      h("tr", { "data-key": keyOfItem?.(item) }, Object.entries(columns).map(([title, cell]) => {
        const content = toNodes([cell(item)]);
        return h("td", { "data-heading": title }, content.length > 0 && h("div", content));
      })))));
