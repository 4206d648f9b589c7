// Puts one answer of the server's into the document.

import { NODES_PER_PAGE, WAITING_PER_PAGE } from "./api.js";
import { $, emptyNote, patch, setText } from "./dom.js";
import { cellContents } from "./nodes.js";
import { drawPager } from "./pager.js";
import { STATES } from "./states.js";
import { attention, filterNotice, summaryTiles } from "./summary.js";
import { teamTable } from "./teams.js";
import { count } from "./text.js";
import { isSought } from "./view.js";
import { gangList, waitingList } from "./waiting.js";

export const pageOf = (cluster) => Math.floor(cluster.offset / NODES_PER_PAGE) + 1;

function whyNoNodes({ summary, asked }) {
  if (summary.nodes === 0) {
    return "No GPU nodes yet. A node appears once the agent reports its GPUs or the cell file " +
      "names it.";
  }
  return asked.search ? `No node matches “${asked.search}”.` : "No node has any.";
}

function drawNodes(cluster) {
  const { matches, nodes, asked } = cluster;
  $("#legend").hidden = nodes.length === 0;
  drawPager("nodes", pageOf(cluster), NODES_PER_PAGE, matches.nodes);
  const lost = asked.node !== "" && !nodes.some(({ name }) => name === asked.node);
  setText($("#no-such-node"), lost ? `The node “${asked.node}” is not among these.` : "");
  patch($("#nodes"), nodes.length > 0 ? cellContents(nodes, 0) : [emptyNote(whyNoNodes(cluster))]);
}

function drawWaiting({ summary, matches, waiting, asked }) {
  drawPager("waiting", asked.waitingPage, WAITING_PER_PAGE, matches.waiting);
  const none = summary.waiting > 0 ? `No waiting pod matches “${asked.search}”.`
    : "No pod is waiting.";
  patch($("#waiting"), [waiting.length > 0 ? waitingList(waiting) : emptyNote(none)]);
  $("#skip").dataset.count = count(summary.waiting);
}

function drawTeams({ teams, asked, searchedState }) {
  const state = [asked.state, searchedState].find((each) => STATES[each]?.lists.includes("teams"));
  const shown = teams.filter((team) =>
    (state ? team.state === state : asked.search === "" || isSought(team.name)));
  $("#teams").hidden ||= shown.length === 0 || !teams.some((team) => team.listed);
  patch($("#teams .scrolls"), $("#teams").hidden ? [] : [teamTable(shown)]);
}

function drawGangs({ shortGangs, matches }) {
  $("#gangs").hidden ||= shortGangs.length === 0;
  const part = shortGangs.length < matches.shortGangs ? `${count(shortGangs.length)} of ` : "";
  setText($("#gangs-count"), `${part}${count(matches.shortGangs)}`);
  patch($("#gang-list"), [gangList(shortGangs)]);
}

export function draw(cluster) {
  const { state } = cluster.asked;
  $("main").hidden = false;
  $("main").dataset.liveUse = cluster.summary.liveUse;
  $("main").dataset.state = state;
  patch($("#summary"), summaryTiles(cluster));
  patch($("#attention > div"), attention(cluster));
  patch($("#filter"), state ? filterNotice(cluster, state) : []);
  for (const list of ["gangs", "teams", "cluster", "queue"]) {
    $(`#${list}`).hidden = state !== "" && !STATES[state].lists.includes(list);
  }
  drawGangs(cluster);
  drawTeams(cluster);
  drawNodes(cluster);
  drawWaiting(cluster);
}
