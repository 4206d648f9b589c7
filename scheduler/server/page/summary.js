// The cluster's totals, and what needs attention. Each count is a link that filters the lists.

import { el } from "./dom.js";
import { STATES } from "./states.js";
import { count, counted, plural } from "./text.js";
import { view, viewLink } from "./view.js";

const LIVE_USE = {
  up: ["On", "from Prometheus"],
  down: ["Down", "Prometheus cannot be read"],
  off: ["Off", "no Prometheus is set"],
};

// A second click takes the filter off.
function filterLink(state, ...children) {
  const chosen = state !== "" && state === view.state;
  return viewLink({ state: chosen ? "" : state }, { "aria-current": chosen }, ...children);
}

function nameOf(state, number) {
  const { noun, after = "" } = STATES[state];
  return plural(number, noun) + (number === 1 ? after : after.replace(" its ", " their "));
}

export function summaryTiles({ summary, states }) {
  const { nodes, gpus, offeredGpus, bookedShare, pods, waiting, liveUse } = summary;
  const figure = (state, number, spoken) => {
    const link = filterLink(state, el("b", {}, count(number)));
    link.setAttribute("aria-label", `${count(number)} ${spoken}`);
    return link;
  };
  const note = (state, words) => states[state].count > 0 &&
    el("small", {}, filterLink(state, `${count(states[state].count)} ${words}`));
  const tile = (name, ...parts) => el("div", { "data-key": name }, el("dt", {}, name),
    el("dd", {}, parts.filter(Boolean).flatMap((part) => [part, " "])));
  return [
    tile("Nodes", figure("", nodes, plural(nodes, "node"))),
    tile("GPUs", figure("", gpus, plural(gpus, "GPU")), note("unoffered", "not offered")),
    tile("Booked", figure("booked", bookedShare, "GPUs booked"),
      offeredGpus > 0 && el("small", {}, `of ${counted(offeredGpus, "GPU")}`),
      note("restricted", "tainted or cordoned")),
    tile("Pods", figure("booked", pods, plural(pods, "pod"))),
    tile("Waiting", figure("waiting", waiting, "waiting")),
    tile("Live use", el("b", {}, LIVE_USE[liveUse][0]), el("small", {}, LIVE_USE[liveUse][1])),
  ];
}

function attentionCard(state, { count: number, first }) {
  const { tone, hint, lists } = STATES[state];
  const areNodes = lists[0] === "cluster";
  const example = (name) => el("li", { title: name },
    areNodes ? viewLink({ state, node: name }, {}, name) : name);
  return el("li", { "data-key": state, "data-tone": tone },
    filterLink(state, el("b", {}, count(number)), " ", nameOf(state, number)),
    el("small", {}, hint),
    first.length > 0 && el("ul", {}, first.map(example)));
}

export function attention({ summary, states }) {
  const cards = Object.keys(STATES).filter((state) => STATES[state].tone && states[state].count > 0)
    .map((state) => attentionCard(state, states[state]));
  const blind = summary.liveUse === "down" &&
    el("p.note.closed", {}, "Prometheus cannot be read, so hot and idle GPUs may go unseen.");
  const calm = summary.liveUse === "up" ? "Nothing." : "Nothing that shows without live use.";
  return [cards.length > 0 ? el("ul", {}, cards) : el("p.calm", {}, calm), blind].filter(Boolean);
}

export function filterNotice({ states }, state) {
  const number = states[state].count;
  return [
    el("span", {}, `Showing ${count(number)} ${nameOf(state, number)}`),
    viewLink({ search: view.search }, {}, "Show all"),
  ];
}
