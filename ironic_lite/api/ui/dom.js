// Building and updating elements. Strings only ever become text nodes.

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

/** h("a.class", {href}, ...children). The attributes may be left out; false, null and "" children are. */
export function h(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) element[key] = value;
    else if (value != null && value !== false) setAttribute(element, key, value);
  }
  if (classes.length) element.classList.add(...classes);
  element.append(...present(children));
  return element;
}

function setAttribute(element, name, value) {
  // The Content-Security-Policy rules out style attributes, but not the style object.
  if (name === "style") element.style.cssText = value;
  else element.setAttribute(name, value);
}

/** Give `parent` these children by changing only what differs, so that focus, selection and scrolling survive. */
export function update(parent, ...children) {
  const wanted = present(children).map((child) => (child instanceof Node ? child : new Text(child)));
  wanted.forEach((next, index) => {
    const old = parent.childNodes[index];
    if (!old) parent.append(next);
    else if (old.nodeName !== next.nodeName || old.id !== next.id) old.replaceWith(next);
    else if (old instanceof Text) old.data === next.data || (old.data = next.data);
    else {
      for (const name of old.getAttributeNames()) if (!next.hasAttribute(name)) old.removeAttribute(name);
      for (const { name, value } of next.attributes) if (old.getAttribute(name) !== value) setAttribute(old, name, value);
      old.onclick = next.onclick;
      update(old, ...next.childNodes);
    }
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}

export const problem = (error) => h("p.problem", { role: "alert" }, error.message);
export const hint = (...text) => h("p.hint", text);
export const badge = (tone, text) => h(`span.badge.${tone}`, text);
export const card = (title, ...body) => h("section.card", { "aria-label": title }, h("h2", title), body);

export const facts = (pairs) =>
  h("dl", Object.entries(pairs).map(([name, value]) => value && [h("dt", name), h("dd", value)]));

export const table = (headings, rows) =>
  h("table",
    h("thead", h("tr", headings.map((heading) => h("th", heading)))),
    h("tbody", rows.map((cells) => h("tr", cells.map((cell) => h("td", cell))))));
