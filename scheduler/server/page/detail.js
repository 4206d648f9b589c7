// The open node: its GPUs' identities, their pods, and their links.

import { columnHead, el } from "./dom.js";
import { memoryInWords, numberOf, podLine } from "./gpu.js";
import { listed } from "./text.js";

const HEAT_STEPS = [10, 20, 40, 100, 200]; // fixed, so that a shade means the same on every node

function gpuTable(node) {
  return el("table.gpus", {},
    el("thead", {}, el("tr", {}, ["GPU", "Device", "Pods"].map(columnHead))),
    el("tbody", {}, node.gpus.map((gpu) => el("tr", { "data-key": numberOf(gpu) },
      el("th", { scope: "row" }, numberOf(gpu)),
      el("td", {}, el("div", {}, listed(gpu.model, gpu.cellId)), el("code", {}, gpu.uuid)),
      el("td", {}, el("ul", {}, gpu.pods.map(podLine)),
        el("small", {}, memoryInWords(gpu)))))));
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

export function nodeDetail(node) {
  return el("section.detail", { "data-key": node.name, "aria-label": `GPUs of ${node.name}` },
    node.gpus.length > 0 ? gpuTable(node) : el("p", {}, "This node has no GPUs to show."),
    node.links.length > 1 && heatMap(node));
}
