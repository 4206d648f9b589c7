// Draws api/v1/cluster, a page at a time. Names come from the cluster, so they only ever reach the
// document as text nodes and attribute values.

const NODES_PER_PAGE = 60;
const WAITING_PER_PAGE = 50; // the server's limit
const REFRESH_MS = 2000;
const TIMEOUT_MS = 10000; // a dead port-forward can hang rather than refuse
const TYPING_MS = 150;
const TINTS = 6;
const HEAT_STEPS = [10, 20, 40, 100, 200]; // fixed, so that a shade means the same on every node
const STATES = { bound: "", held: "being bound", reserved: "reserved" };
const LIVE_USE = {
  up: ["On", "from Prometheus"],
  down: ["Down", "Prometheus cannot be read"],
  off: ["Off", "no Prometheus is set"],
};

const $ = (selector) => document.querySelector(selector);

// What the reader has chosen. The URL keeps it, for reloads and links.
const DEFAULT_VIEW = { search: "", page: 1, waitingPage: 1, node: "" };
const view = readView();
let cluster = null; // the last good answer
let request = null;
let timer = 0;

// ---- Text

const count = (number) => number.toLocaleString("en", { maximumFractionDigits: 3 });
const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
const percent = (share) => (share > 0 && share < 0.01 ? "<1%" : `${Math.round(share * 100)}%`);
const gib = (bytes) => Number((bytes / 2 ** 30).toFixed(1));
const mib = (bytes) => Math.round(bytes / 2 ** 20);
const size = (bytes) => (bytes < 2 ** 30 ? `${mib(bytes)} MiB` : `${gib(bytes)} GiB`);
const listed = (...parts) => parts.filter(Boolean).join(" · ");
const fullName = (pod) => `${pod.namespace}/${pod.name}`;

function age(created) {
  const seconds = Math.max(0, (Date.now() - Date.parse(created)) / 1000);
  const units = [[86400, "d"], [3600, "h"], [60, "min"]];
  const [length, unit] = units.find(([least]) => seconds >= least) ?? [1, "s"];
  return `${Math.floor(seconds / length)} ${unit}`;
}

function isSought(...texts) {
  const sought = view.search.toLowerCase();
  return sought !== "" && texts.some((text) => text.toLowerCase().includes(sought));
}

// ---- Elements

// el("p.note", {title: "…"}, "text", child, [children]). What is false or "" is left out.
function el(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false) setAttribute(element, name, value);
  }
  element.append(...children.flat().filter((child) => child !== false && child !== ""));
  return element;
}

function setAttribute(element, name, value) {
  // The content security policy refuses a style attribute, but not the object model.
  if (name === "style") element.style.cssText = value;
  else element.setAttribute(name, value);
}

const width = (part) => `width: ${(100 * Math.min(1, Math.max(0, part))).toFixed(1)}%`;

// Gives `parent` these children by changing only what differs. Elements that stay keep their focus,
// scroll position, tooltip and selected text. Children pair up by data-key, and else in order.
function patch(parent, children) {
  const keyed = (nodes) => {
    const seen = new Map();
    return new Map(Array.from(nodes, (node) => {
      const kind = `${node.nodeName} ${node.dataset?.key ?? ""}`;
      seen.set(kind, (seen.get(kind) ?? 0) + 1);
      return [`${kind} ${seen.get(kind)}`, node];
    }));
  };
  const present = keyed(parent.childNodes);
  const wanted = keyed(children);
  for (const [key, node] of present) if (!wanted.has(key)) node.remove();

  let next = parent.firstChild;
  for (const [key, fresh] of wanted) {
    const node = present.get(key) ?? fresh;
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
    if (!node.isEqualNode(fresh)) update(node, fresh);
  }
}

function update(node, fresh) {
  if (node instanceof Text) {
    node.data = fresh.data;
    return;
  }
  for (const name of node.getAttributeNames()) {
    if (!fresh.hasAttribute(name)) node.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (node.getAttribute(name) !== value) setAttribute(node, name, value);
  }
  patch(node, fresh.childNodes);
}

// Unchanged text is left alone, or a screen reader would repeat it at each refresh.
const setText = (element, text) => patch(element, text ? [new Text(text)] : []);

// ---- A node

// In order of appearance: with so few tints, a hash would often give two namespaces the same one.
const tints = new Map();
function tint(namespace) {
  if (!tints.has(namespace)) tints.set(namespace, tints.size % TINTS);
  return tints.get(namespace);
}

const booking = (pod) => listed(
  pod.share > 0 ? percent(pod.share) : "no share",
  pod.memoryBytes > 0 && size(pod.memoryBytes),
  pod.containers?.map((each) => `${each.name} ${percent(each.share)}`).join(", "),
  STATES[pod.state]);

const podMark = (pod, attributes, ...children) =>
  el(`span.pod.${pod.state}`, { "data-tint": tint(pod.namespace), ...attributes }, ...children);

function shareBar(gpu) {
  const booked = gpu.pods.filter((pod) => pod.state !== "reserved");
  const reserved = gpu.pods.filter((pod) => pod.state === "reserved");
  // A reservation can count on room that is still in use, so it gets only what is left of the bar.
  let left = 1;
  const segments = [...booked, ...reserved].flatMap((pod) => {
    const share = Math.min(pod.share, left);
    left -= share;
    return share < 0.0005 ? [] : podMark(pod, {
      "style": width(share),
      "title": `${fullName(pod)} · ${booking(pod)}`,
      "data-sought": isSought(fullName(pod)),
    }, el("span", {}, pod.name));
  });
  const use = gpu.utilization !== null && el("span.use", { style: width(gpu.utilization) });
  return el("div.bar", {}, segments, use);
}

function memoryBar(gpu) {
  return gpu.memoryBytes > 0 && el("div.memory", { title: memoryInWords(gpu) },
    el("span.booked", { style: width(gpu.bookedBytes / gpu.memoryBytes) }),
    gpu.usedBytes !== null && el("span.used", { style: width(gpu.usedBytes / gpu.memoryBytes) }));
}

function memoryInWords(gpu) {
  const booked = `${gib(gpu.bookedBytes)} of ${gib(gpu.memoryBytes)} GiB booked`;
  return listed(gpu.memoryBytes > 0 ? booked : "memory size unknown",
    gpu.usedBytes !== null && `${size(gpu.usedBytes)} in use`);
}

const numberOf = (gpu) => ("instance" in gpu ? `${gpu.index}.${gpu.instance}` : gpu.index);

// What the bar cannot show.
function gpuTags(gpu) {
  const shareless = gpu.pods.filter((pod) => pod.share === 0 && pod.state !== "reserved").length;
  return [
    !gpu.healthy && el("span.tag.bad", {}, "unhealthy"),
    gpu.hot && el("span.tag.bad", { title: "Busier than its bookings explain" }, "hot"),
    gpu.mig && el("span.tag", {}, "MIG, not shared"),
    gpu.pods.some((pod) => pod.state === "reserved") && el("span.tag", {}, "reserved"),
    shareless > 0 && el("span.tag", {}, `${counted(shareless, "pod")} with no share`),
  ].filter(Boolean);
}

function gpuRow(gpu) {
  const tags = gpuTags(gpu);
  return el("li.gpu", {
    "data-key": numberOf(gpu),
    "data-unoffered": !gpu.healthy || gpu.mig,
    "data-sought": isSought(gpu.uuid, ...gpu.pods.map(fullName)),
  },
  el("span.index", {}, el("span.spoken", {}, "GPU "), numberOf(gpu)),
  el("div.bars", {}, shareBar(gpu), memoryBar(gpu)),
  el("span.figure.share", {}, percent(gpu.bookedShare), el("span.spoken", {}, " booked")),
  el("span.figure.live.measured", {},
    gpu.utilization === null ? "–" : percent(gpu.utilization), el("span.spoken", {}, " in use")),
  el("span.figure.bytes", {},
    gpu.memoryBytes > 0 ? `${gib(gpu.bookedBytes)}/${gib(gpu.memoryBytes)} GiB` : "? GiB"),
  tags.length > 0 && el("div.tags", {}, tags));
}

function hardware(node) {
  const models = new Map();
  for (const gpu of node.gpus) models.set(gpu.model, (models.get(gpu.model) ?? 0) + 1);
  const kinds = Array.from(models, ([model, number]) => `${number} × ${model || "GPU"}`);
  return kinds.join(", ") || "No GPUs";
}

function nodeCard(node) {
  const open = node.name === view.node;
  return el("article.node", { "data-key": node.name, "data-open": open },
    el("h3", {}, el("button", { "type": "button", "aria-expanded": `${open}` }, node.name)),
    el("div.hardware", {}, el("p", {}, hardware(node)),
      node.gpus.length > 0 && el("span.figure", { "aria-hidden": true }, "booked"),
      node.gpus.length > 0 && el("span.figure.measured", { "aria-hidden": true }, "live")),
    el("ul", {}, node.gpus.map(gpuRow)),
    node.closed && el("p.note.closed", {}, el("b", {}, "Takes no GPU pod: "), node.closed),
    node.warnings.map((warning) => el("p.note.warning", {}, el("b", {}, "Warning: "), warning)));
}

// ---- The open node

const columnHead = (name) => el("th", { scope: "col" }, name);

function gpuTable(node) {
  const pods = (gpu) => gpu.pods.map((pod) => el("li", { "data-sought": isSought(fullName(pod)) },
    podMark(pod, {}), el("b", {}, fullName(pod)), " ", el("small", {}, booking(pod))));
  return el("table.gpus", {},
    el("thead", {}, el("tr", {}, ["GPU", "Device", "Pods"].map(columnHead))),
    el("tbody", {}, node.gpus.map((gpu) => el("tr", { "data-key": numberOf(gpu) },
      el("th", { scope: "row" }, numberOf(gpu)),
      el("td", {}, el("div", {}, listed(gpu.model, gpu.cellId)), el("code", {}, gpu.uuid)),
      el("td", {}, el("ul", {}, pods(gpu)), el("small", {}, memoryInWords(gpu)))))));
}

function heatMap(node) {
  const index = (position) => numberOf(node.gpus[position]);
  const link = (score, from, to) => (from === to ? el("td.self", {}, "·") : el("td", {
    "data-heat": HEAT_STEPS.filter((step) => score >= step).length,
    "title": `GPU ${index(from)} to GPU ${index(to)}`,
  }, score));
  return el("figure", {},
    el("div.scrolls", { "tabindex": 0, "role": "group", "aria-label": "Link scores" },
      el("table.links", {},
        el("tr", {}, ["GPU", ...node.gpus.map(numberOf)].map(columnHead)),
        node.links.map((row, from) => el("tr", {},
          el("th", { scope: "row" }, index(from)),
          row.map((score, to) => link(score, from, to)))))),
    el("figcaption", {},
      "Link scores: 10 across CPU sockets, 20 to 60 over PCIe, 100 for each NVLink."));
}

function nodeDetail(node) {
  return el("section.detail", { "data-key": node.name, "aria-label": `GPUs of ${node.name}` },
    node.gpus.length > 0 ? gpuTable(node) : el("p", {}, "This node has no GPUs to show."),
    node.links.length > 1 && heatMap(node));
}

// ---- The page

// The nodes that are directly in a cell `depth` levels down, and then the cells within it.
function cellContents(nodes, depth) {
  const cards = [];
  const cells = new Map();
  for (const node of nodes) {
    const cell = node.cells[depth];
    if (cell) {
      const key = JSON.stringify(cell);
      if (!cells.has(key)) cells.set(key, { ...cell, members: [] });
      cells.get(key).members.push(node);
    } else {
      cards.push(nodeCard(node));
      if (node.name === view.node) cards.push(nodeDetail(node));
    }
  }
  const boxes = Array.from(cells, ([key, { type, id, members }]) =>
    el("section.cell", { "data-key": key, "aria-label": `${type} ${id}` },
      el("p.cell-name", {}, el("small", {}, type), " ", el("b", {}, id)),
      cellContents(members, depth + 1)));
  return cards.length > 0 ? [el("div.cards", {}, cards), ...boxes] : boxes;
}

function waitingPod(pod) {
  const untried = pod.gated ? "Behind the queue's gate until it fits." : "No reason is known yet.";
  return el("li.waiting", { "data-key": fullName(pod) },
    el("h3", {}, el("span", {}, `${pod.namespace}/`), pod.name),
    el("time", { datetime: pod.created, title: `Created ${pod.created}` }, age(pod.created)),
    el("p.request", {}, pod.request, " ",
      pod.gang && el("span.tag", {}, `gang ${pod.gang}`), " ",
      pod.gated && el("span.tag", {}, "gated")),
    el("ul.reasons", {}, pod.reasons.map(({ reason, text }) => el("li", { title: reason }, text)),
      pod.reasons.length === 0 && el("li", {}, untried)));
}

function summaryTiles({ nodes, gpus, offeredGpus, bookedShare, pods, waiting, liveUse }) {
  const tile = (name, figure, note) => el("div", { "data-key": name },
    el("dt", {}, name), el("dd", {}, el("b", {}, figure), " ", el("small", {}, note ?? "")));
  return [
    tile("Nodes", count(nodes)),
    tile("GPUs", count(gpus), gpus > offeredGpus && `${count(gpus - offeredGpus)} not offered`),
    tile("Booked", count(bookedShare), offeredGpus > 0 && `of ${counted(offeredGpus, "GPU")}`),
    tile("Pods", count(pods)),
    tile("Waiting", count(waiting)),
    tile("Live use", ...LIVE_USE[liveUse]),
  ];
}

function teamTable(teams) {
  const row = (team) => el("tr", { "data-key": team.name },
    el("th", { scope: "row", style: `padding-left: ${team.depth}rem` }, team.name, " ",
      team.belowGuarantee && team.waiting > 0 && el("span.tag.bad", {}, "below its guarantee")),
    [team.guarantee || "–", count(team.bookedGpus), count(team.borrowedGpus), team.limit || "–",
      count(team.weight), count(team.waiting)].map((figure) => el("td", {}, figure)));
  const heads = ["Team", "Guarantee", "Booked", "Borrowed", "Limit", "Weight", "Waiting"];
  return el("table.teams", {},
    el("thead", {}, el("tr", {}, heads.map(columnHead))), el("tbody", {}, teams.map(row)));
}

const lastPage = (total, perPage) => Math.max(1, Math.ceil(total / perPage));

function drawPager(list, page, perPage, total) {
  const last = lastPage(total, perPage);
  const range = `${count((page - 1) * perPage + 1)}–${count(Math.min(page * perPage, total))} of `;
  const found = view.search ? " found" : "";
  setText($(`#${list}-count`), `${last > 1 ? range : ""}${count(total)}${found}`);

  const pager = $(`#${list}-pager`);
  pager.hidden = last === 1;
  setText(pager.querySelector(".last"), count(last));
  // Not `disabled`, which would drop the focus on reaching the last page.
  pager.querySelector(".previous").setAttribute("aria-disabled", page === 1);
  pager.querySelector(".next").setAttribute("aria-disabled", page === last);
  const input = pager.querySelector("input");
  input.max = last;
  if (input !== document.activeElement) input.value = page;
}

function draw() {
  const { summary, matches, nodes, waiting, teams, page, waitingPage } = cluster;
  const empty = (text) => [el("p.empty", {}, text)];
  $("main").hidden = false;
  $("main").dataset.liveUse = summary.liveUse;
  $("#legend").hidden = nodes.length === 0;
  patch($("#summary"), summaryTiles(summary));
  $("#teams").hidden = !teams.some((team) => team.listed);
  patch($("#teams .scrolls"), $("#teams").hidden ? [] : [teamTable(teams)]);

  drawPager("nodes", page, NODES_PER_PAGE, matches.nodes);
  const noNodes = summary.nodes > 0 ? `No node matches “${view.search}”.`
    : "No GPU nodes yet. A node appears once the agent reports its GPUs or the cell file names it.";
  patch($("#nodes"), nodes.length > 0 ? cellContents(nodes, 0) : empty(noNodes));

  drawPager("waiting", waitingPage, WAITING_PER_PAGE, matches.waiting);
  const noPods = summary.waiting > 0 ? `No waiting pod matches “${view.search}”.`
    : "No pod is waiting.";
  const list = el("ol", {}, waiting.map(waitingPod));
  patch($("#waiting"), waiting.length > 0 ? [list] : empty(noPods));
}

// ---- Asking the server

async function fetchCluster(signal) {
  const { search, page, waitingPage } = view;
  const query = new URLSearchParams({
    search,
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
  if (reply.ok) return { ...JSON.parse(body), page, waitingPage };
  const what = reply.status === 503 ? "is not ready" : `answered ${reply.status}`;
  throw new Error(`cellshare ${what}: ${body.trim().slice(0, 200).replace(/\.$/, "")}.`);
}

// Drops the request in flight, so that a slow answer to an old search cannot replace a newer one.
function refreshIn(delay) {
  request?.abort();
  request = null;
  clearTimeout(timer);
  if (!document.hidden || !cluster) timer = setTimeout(refresh, delay);
}

async function refresh() {
  const mine = (request = new AbortController());
  timer = setTimeout(() => mine.abort(), TIMEOUT_MS);
  const answer = await fetchCluster(mine.signal).catch((error) => error);
  if (mine !== request) return;
  refreshIn(REFRESH_MS);

  if (answer instanceof Error) showProblem(answer.message);
  else show(answer);
}

function showProblem(problem) {
  const stale = cluster ? " What you see is out of date." : "";
  setText($("#problem"), `${problem}${stale} Retrying…`);
  if (!cluster) setText($("#updated"), "");
}

function show(answer) {
  // A list may have shrunk from under the page that was asked for.
  const { nodes, waiting } = answer.matches;
  const page = Math.min(view.page, lastPage(nodes, NODES_PER_PAGE));
  const waitingPage = Math.min(view.waitingPage, lastPage(waiting, WAITING_PER_PAGE));
  if (page !== view.page || waitingPage !== view.waitingPage) {
    choose({ page, waitingPage });
    refreshIn(0);
    return;
  }
  cluster = answer;
  setText($("#problem"), "");
  setText($("#updated"), `Updated ${new Date().toLocaleTimeString()}`);
  draw();
}

// ---- The reader's choices

function readView() {
  const query = new URLSearchParams(location.search);
  const page = (name) => (/^[1-9]\d{0,5}$/.test(query.get(name)) ? Number(query.get(name)) : 1);
  return {
    search: query.get("search") ?? "",
    page: page("page"),
    waitingPage: page("waitingPage"),
    node: query.get("node") ?? "",
  };
}

function choose(change) {
  Object.assign(view, change);
  const url = new URL(location.href);
  const chosen = Object.entries(view).filter(([name, value]) => value !== DEFAULT_VIEW[name]);
  url.search = new URLSearchParams(chosen);
  history.replaceState(null, "", url);
}

function openNode(name) {
  choose({ node: name });
  draw();
  // The button last, so that it stays in sight when the details are taller than the window.
  $(".detail")?.scrollIntoView({ block: "nearest" });
  $(".node[data-open] button")?.scrollIntoView({ block: "nearest" });
}

function listenToPager(pager, name) {
  const input = pager.querySelector("input");
  const turnTo = (page) => {
    input.value = Math.min(Math.max(1, Math.trunc(page) || view[name]), input.max);
    if (input.valueAsNumber === view[name]) return;
    choose({ [name]: input.valueAsNumber });
    refreshIn(0);
    const section = pager.closest("section");
    if (section.getBoundingClientRect().top < 0) section.scrollIntoView();
  };
  pager.querySelector(".previous").addEventListener("click", () => turnTo(view[name] - 1));
  pager.querySelector(".next").addEventListener("click", () => turnTo(view[name] + 1));
  input.addEventListener("change", () => turnTo(input.valueAsNumber));
}

listenToPager($("#nodes-pager"), "page");
listenToPager($("#waiting-pager"), "waitingPage");

$("#search").value = view.search;
$("#search").addEventListener("input", ({ target }) => {
  choose({ search: target.value.trim(), page: 1, waitingPage: 1 });
  refreshIn(TYPING_MS);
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

document.addEventListener("visibilitychange", () => refreshIn(0));
refreshIn(0);
