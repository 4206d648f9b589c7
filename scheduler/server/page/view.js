// What the reader has chosen. The URL keeps it, for links, reloads and the Back button.

import { el } from "./dom.js";
import { STATES } from "./states.js";

export const WHOLE_CLUSTER = { search: "", state: "", page: 1, waitingPage: 1, node: "" };

function readView() {
  const query = new URLSearchParams(location.search);
  const page = (name) => (/^[1-9]\d{0,5}$/.test(query.get(name)) ? Number(query.get(name)) : 1);
  return {
    search: query.get("search")?.trim() ?? "",
    state: Object.hasOwn(STATES, query.get("state")) ? query.get("state") : "",
    page: page("page"),
    waitingPage: page("waitingPage"),
    node: query.get("node") ?? "",
  };
}

export const view = readView();

function addressOf(chosen) {
  const query = new URLSearchParams(
    Object.entries(chosen).filter(([name, value]) => value !== WHOLE_CLUSTER[name])).toString();
  return query ? `?${query}` : location.pathname;
}

// Changes the view, and not where Back leads.
export function amend(change) {
  Object.assign(view, change);
  history.replaceState(history.state, "", addressOf(view));
}

export function visit(address) {
  if (new URL(address, location.href).search !== location.search) {
    history.replaceState({ scrollY }, "");
    history.pushState(null, "", address);
  }
  Object.assign(view, readView());
}

export const choose = (change) => visit(addressOf({ ...view, ...change }));

// `listener` is told how far down the reader was, if that is known.
export function onBackOrForward(listener) {
  history.scrollRestoration = "manual"; // the browser would scroll before the answer is drawn
  addEventListener("popstate", ({ state }) => {
    Object.assign(view, readView());
    listener(state?.scrollY);
  });
}

// A real link, so that it can be copied or opened in a new tab.
export const viewLink = (chosen, attributes, ...children) =>
  el("a", { "href": addressOf(chosen), "data-view": "", ...attributes }, ...children);

export function isSought(...texts) {
  const sought = view.search.toLowerCase();
  return sought !== "" && texts.some((text) => text.toLowerCase().includes(sought));
}
