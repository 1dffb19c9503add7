// The frame: the login, the connection's state, and which view the address names.

import { login } from "./api.js";
import { showCache } from "./cache.js";
import { showConductors } from "./conductors.js";
import { h, hint, problem } from "./dom.js";
import { showFleet } from "./fleet.js";
import { fleet, follow } from "./live.js";
import { showNode } from "./node.js";

const VIEWS = { nodes: showNode, conductors: showConductors, cache: showCache };
const [main, link, outage, signOut] = ["main", "#link", "#outage", "#sign-out"].map((css) => document.querySelector(css));
let session, view;

function clear() {
  view?.abort();
  view = new AbortController();
  document.querySelector("dialog")?.close();
  // A view that is still waiting for a reply keeps its own element, off the page.
  const root = h("div.view");
  main.replaceChildren(root);
  return root;
}

function route() {
  if (session.signal.aborted) return;
  const { pathname, searchParams } = new URL(`http://route/${location.hash.slice(2)}`);
  const [, name, id] = pathname.split("/");
  const show = Object.hasOwn(VIEWS, name) ? VIEWS[name] : showFleet;
  const tab = show === showFleet || show === showNode ? "#/" : `#/${name}`;
  for (const a of document.querySelectorAll("nav a")) a.ariaCurrent = a.hash === tab ? "page" : null;
  document.title = `${document.querySelector("nav [aria-current]").textContent} · ironic-lite`;
  show(clear(), view.signal, { id, query: searchParams });
}

function showLink(tone, text, error) {
  link.className = `dot ${tone}`;
  link.textContent = text;
  outage.hidden = !error;
  outage.textContent = error ? `What you see may be out of date. ${error.message}` : "";
}

function start() {
  session = new AbortController();
  signOut.hidden = !login.headers();
  showLink("off", "Connecting");
  follow(session.signal);
  route();
}

function askForLogin({ detail: { basic } }) {
  if (session.signal.aborted) return;
  session.abort();
  const refused = login.headers();
  login.forget();
  signOut.hidden = true;
  showLink("off", "Signed out");
  const field = (text, attributes) => h("label", text, h("input", { required: true, ...attributes }));
  const onsubmit = (event) => {
    event.preventDefault();
    const { user, password, token } = Object.fromEntries(new FormData(event.target));
    const encoded = btoa(String.fromCharCode(...new TextEncoder().encode(`${user}:${password}`)));
    login.keep(basic ? { Authorization: `Basic ${encoded}` } : { "X-Auth-Token": token.trim() });
    start();
  };
  clear().append(h("form.card.login", { onsubmit },
    h("h1", "Sign in"),
    refused && problem(new Error(basic ? "The name or the password is wrong." : "The token is wrong or has expired.")),
    basic
      ? [field("User name", { name: "user", autocomplete: "username" }),
         field("Password", { name: "password", type: "password", autocomplete: "current-password" })]
      : [field("Keystone token", { name: "token", type: "password", autocomplete: "off", pattern: "\\s*[!-~]+\\s*" }),
         hint("Get one with ", h("code", "openstack token issue -f value -c id"))],
    h("button.primary", "Sign in")));
  main.querySelector("input").focus();
}

signOut.onclick = () => {
  login.forget();
  location.reload();
};
login.addEventListener("needed", askForLogin);
fleet.addEventListener("link", ({ detail: error }) => showLink(...(error ? ["failed", "Reconnecting", error] : ["active", "Live"])));
addEventListener("hashchange", () => {
  route();
  main.focus({ preventScroll: true });
});
start();
