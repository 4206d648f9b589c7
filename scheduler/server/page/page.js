// Joins the reader's clicks and keys to the view, and the server's answers to the document.

import { keepAsking, NODES_PER_PAGE, WAITING_PER_PAGE } from "./api.js";
import { $, setText } from "./dom.js";
import { draw, pageOf } from "./draw.js";
import { lastPage, listenToPager } from "./pager.js";
import { amend, choose, onBackOrForward, view, visit, WHOLE_CLUSTER } from "./view.js";

const TYPING_MS = 150;

let cluster = null; // the last good answer
let onceDrawn = revealNode; // where to take the reader when the next one is
let typing = false; // a run of keys is one step for Back

const refreshIn = keepAsking(show, showProblem);

function showProblem(problem) {
  const stale = cluster ? " What you see is out of date." : "";
  setText($("#problem"), `${problem}${stale} Retrying…`);
  if (!cluster) setText($("#updated"), "");
}

// False if a list has shrunk from under the page that was asked for.
function show(answer) {
  const { nodes, waiting } = answer.matches;
  const page = Math.min(pageOf(answer), lastPage(nodes, NODES_PER_PAGE));
  const waitingPage = Math.min(view.waitingPage, lastPage(waiting, WAITING_PER_PAGE));
  if (page !== view.page || waitingPage !== view.waitingPage) amend({ page, waitingPage });
  if (page !== pageOf(answer) || waitingPage !== answer.asked.waitingPage) {
    refreshIn(0);
    return false;
  }
  cluster = answer;
  setText($("#problem"), "");
  setText($("#updated"), `Updated ${new Date().toLocaleTimeString()}`);
  draw(cluster);
  onceDrawn?.();
  onceDrawn = null;
  return true;
}

function refresh(then = null, delay = 0) {
  onceDrawn = then;
  refreshIn(delay);
}

// ---- Where the reader is taken

function revealNode() {
  const button = $(".node[data-open] button");
  // The button last, so that it stays in sight when the details are taller than the window.
  $(".detail")?.scrollIntoView({ block: "nearest" });
  button?.scrollIntoView({ block: "nearest" });
  button?.focus({ preventScroll: true });
}

// Scrolls only if the list begins out of sight, as on a phone.
function revealList(section, from = section) {
  const { top } = from.getBoundingClientRect();
  if (top < $("#top").offsetHeight || top > innerHeight * 0.6) from.scrollIntoView();
  section.querySelector("h2").focus({ preventScroll: true });
}

function revealResults() {
  const first = view.state || view.search ? $("main > .list:not([hidden])") : $("#cluster");
  if (view.node) revealNode();
  else revealList(first, view.state ? $("#filter") : first);
}

// ---- The reader's choices

function showSearch() {
  typing = false;
  $("#search").value = view.search;
}

function openNode(node) {
  choose({ node });
  draw(cluster);
  revealNode();
  refresh(); // an answer that is on its way would follow the node that was open
}

showSearch();
onBackOrForward((scrolled) => {
  showSearch();
  refresh(scrolled === undefined ? revealNode : () => scrollTo(0, scrolled));
});

$("#search").addEventListener("input", ({ target }) => {
  (typing ? amend : choose)({ ...WHOLE_CLUSTER, state: view.state, search: target.value.trim() });
  typing = true;
  refresh(null, TYPING_MS);
});
$("#search").addEventListener("blur", () => (typing = false));
$("#search").addEventListener("keydown", ({ key }) => {
  if (key !== "Enter") return;
  refresh(() => {
    const { nodes, waiting } = cluster.matches;
    const toQueue = waiting > 0 && (nodes === 0 || cluster.searchedState === "waiting");
    if (toQueue && !$("#queue").hidden) revealList($("#queue"));
    else revealResults();
  });
});

listenToPager($("#nodes-pager"), "page", (page) => {
  choose({ page, node: "" });
  refresh();
});
listenToPager($("#waiting-pager"), "waitingPage", (waitingPage) => {
  choose({ waitingPage });
  refresh();
});

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[data-view]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  // Beside the nodes, the waiting pods need no view of their own.
  const queue = $("#queue");
  if (link.id === "skip" && queue.checkVisibility() && queue.offsetLeft > innerWidth / 2) {
    revealList(queue);
    return;
  }
  visit(link.href);
  showSearch();
  refresh(revealResults);
});

$("#nodes").addEventListener("click", ({ target }) => {
  const name = target.closest(".node")?.dataset.key;
  // The whole card is a target, but not at the end of selecting its text.
  const selecting = !target.matches("button") && !getSelection().isCollapsed;
  if (name && !selecting) openNode(name === view.node ? "" : name);
});

document.addEventListener("keydown", (event) => {
  if (event.target.matches("input") || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "/") {
    event.preventDefault();
    $("#search").focus();
    $("#search").select();
  } else if (event.key === "Escape" && $(".detail")) {
    $(".node[data-open] button").focus();
    openNode("");
  }
});
