// The frame: who is signed in, how current the screen is, and which view the address names.

import { expected, get, login } from "./api.js";
import { showAudit } from "./audit.js";
import { showBaseline, showBaselines } from "./baselines.js";
import { showCache } from "./cache.js";
import { caller, may, setCaller } from "./caller.js";
import { showConductors } from "./conductors.js";
import { closeDialog } from "./dialog.js";
import { button, h, hint, problem, update } from "./dom.js";
import { showFleet } from "./fleet.js";
import { forgetFleet } from "./fleet-nodes.js";
import { duration, renewRelativeTimes, timeOfDay } from "./format.js";
import { follow, freshness } from "./live.js";
import { loginForm } from "./login.js";
import { showNode } from "./node.js";
import { showPeople } from "./people.js";
import { showRollout } from "./rollout.js";
import { showRollouts } from "./rollouts.js";

/**
 * By the first part of the address. `item` is the view for an address with an id.
 * @type {Record<string, {title: string, rule: string, list: View, item?: View}>}
 */
const SECTIONS = {
  nodes: { title: "Fleet", rule: "node:list", list: showFleet, item: showNode },
  rollouts: { title: "Rollouts", rule: "rollout:list", list: showRollouts, item: showRollout },
  baselines: { title: "Baselines", rule: "baseline:list", list: showBaselines, item: showBaseline },
  conductors: { title: "Conductors", rule: "conductor:get", list: showConductors },
  cache: { title: "Image cache", rule: "aggregate:get", list: showCache },
  people: { title: "People", rule: "whoami:get", list: showPeople },
  audit: { title: "Audit", rule: "audit:list", list: showAudit },
};
const [main, nav, link, outage, account] = ["main", "nav", "#link", "#outage", "#account"].map(
  (selector) => /** @type {HTMLElement} */ (document.querySelector(selector)));

/**
 * It lasts while somebody is signed in.
 * @type {AbortController | null}
 */
let session = null;
let view = new AbortController();

function newRoot() {
  view.abort();
  view = new AbortController();
  closeDialog();
  // A view that is still waiting for a reply keeps its own element, off the page.
  const root = h("div.view");
  main.replaceChildren(root);
  main.scrollTop = 0;
  return root;
}

function route() {
  const { pathname, searchParams: query } = new URL(`http://route/${location.hash.replace(/^#\/*/, "")}`);
  const [, given, id = ""] = pathname.split("/");
  const name = Object.hasOwn(SECTIONS, given) ? given : "nodes", section = SECTIONS[name];
  update(nav, Object.entries(SECTIONS).map(([each, { title, rule }]) =>
    may(rule) && h("a", { href: each === "nodes" ? "#/" : `#/${each}`, "aria-current": each === name && "page" }, title)));
  document.title = `${section.title} · ironic-lite`;
  ((id && section.item) || section.list)(newRoot(), view.signal, { id, query });
}

/** @param {string} tone @param {string} text @param {string} [notice] */
function showLink(tone, text, notice) {
  link.className = `dot ${tone}`;
  update(link, text);
  outage.hidden = !notice;
  update(outage, notice);
}

function showFreshness() {
  if (!session) return;
  const { isLive, isLate, outage: cause, readAt } = freshness();
  const age = readAt ? `What you see is from ${timeOfDay(readAt)}, ${duration((Date.now() - readAt) / 1000)} ago.` : "";
  if (isLive) showLink("active", "Live");
  else if (isLate) showLink("failed", "Not live", `${cause ?? "The API is slow to answer."} ${age}`);
  else showLink("off", "Updating");
}

function signOut() {
  // Drafts go too.
  sessionStorage.clear();
  location.reload();
}

async function start() {
  try {
    setCaller(await get("/whoami"));
  } catch (error) {
    const { status, isOutage, message } = expected(error);
    if (status === 401) return;
    showLink("failed", "Not live");
    newRoot().append(problem(message), login.headers() ? h("div", button("Sign out", signOut)) : "");
    if (isOutage) setTimeout(start, 2000);
    return;
  }
  session?.abort();
  session = new AbortController();
  update(account, caller.login !== "none" && [
    h("a", { href: "#/people" }, caller.user_name ?? caller.user, " ", hint(caller.role)),
    button("Sign out", signOut),
  ]);
  forgetFleet();
  follow(session.signal, showFreshness);
  route();
}

login.onRefusal = ({ wantsPassword }) => {
  if (main.querySelector(".login")) return;
  const hasExpired = Boolean(login.headers());
  session?.abort();
  session = null;
  login.forget();
  update(nav);
  update(account);
  showLink("off", "Signed out");
  newRoot().append(loginForm({ wantsPassword, hasExpired }, start));
  main.querySelector("input")?.focus();
};

addEventListener("hashchange", () => {
  if (!session) return;
  main.focus({ preventScroll: true });
  route();
});
document.addEventListener("visibilitychange", showFreshness);
setInterval(() => {
  showFreshness();
  renewRelativeTimes();
}, 1000);
start();
