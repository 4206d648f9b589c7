// Asks api/v1/cluster for the chosen view, again and again.

import { view } from "./view.js";

export const NODES_PER_PAGE = 60;
export const WAITING_PER_PAGE = 50; // the server's limit
const REFRESH_MS = 2000;
const TIMEOUT_MS = 10000; // a dead port-forward can hang rather than refuse

async function fetchCluster(signal) {
  const { search, state, node, page, waitingPage } = view;
  const query = new URLSearchParams({
    search,
    state,
    node,
    offset: (page - 1) * NODES_PER_PAGE,
    limit: NODES_PER_PAGE,
    waitingOffset: (waitingPage - 1) * WAITING_PER_PAGE,
  });
  const unreachable = () => {
    throw new Error("Cannot reach cellshare. Is kubectl port-forward still running?");
  };
  const options = { signal, cache: "no-store" };
  const reply = await fetch(`api/v1/cluster?${query}`, options).catch(unreachable);
  const body = await reply.text().catch(unreachable);
  if (reply.ok) return { ...JSON.parse(body), asked: { search, state, node, waitingPage } };
  const what = reply.status === 503 ? "is not ready" : `answered ${reply.status}`;
  throw new Error(`cellshare ${what}: ${body.trim().slice(0, 200).replace(/\.$/, "")}.`);
}

// Returns a function that brings the next request forward. That drops the one in flight, so that a
// slow answer to an old search cannot replace a newer one.
export function keepAsking(show, showProblem) {
  let request = null;
  let timer = 0;
  let answered = false;

  function refreshIn(delay) {
    request?.abort();
    request = null;
    clearTimeout(timer);
    if (!document.hidden || !answered) timer = setTimeout(refresh, delay);
  }

  async function refresh() {
    const mine = (request = new AbortController());
    timer = setTimeout(() => mine.abort(), TIMEOUT_MS);
    const answer = await fetchCluster(mine.signal).catch((error) => error);
    if (mine !== request) return;
    refreshIn(REFRESH_MS);

    if (answer instanceof Error) showProblem(answer.message);
    else answered = show(answer) || answered;
  }

  document.addEventListener("visibilitychange", () => refreshIn(0));
  refreshIn(0);
  return refreshIn;
}
