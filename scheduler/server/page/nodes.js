// The nodes' cards, within their cells.

import { nodeDetail } from "./detail.js";
import { el } from "./dom.js";
import { gpuRow } from "./gpu.js";
import { fullName } from "./text.js";
import { view } from "./view.js";

function hardware(node) {
  const models = new Map();
  for (const gpu of node.gpus) models.set(gpu.model, (models.get(gpu.model) ?? 0) + 1);
  const kinds = Array.from(models, ([model, number]) => `${number} × ${model || "GPU"}`);
  return kinds.join(", ") || "No GPUs";
}

function nodeTags({ cordoned, taints }) {
  const taintTag = (taint) =>
    el(taint.endsWith(":PreferNoSchedule") ? "span.tag" : "span.tag.warning", {}, `taint ${taint}`);
  return (cordoned || taints.length > 0) && el("p.tags.limits", {},
    cordoned && el("span.tag.warning", {}, "cordoned"), taints.map(taintTag));
}

function nodeCard(node) {
  const open = node.name === view.node;
  return el("article.node", { "data-key": node.name, "data-open": open },
    el("h3", {}, el("button", { "type": "button", "aria-expanded": `${open}` }, node.name)),
    nodeTags(node),
    el("div.hardware", {}, el("p", {}, hardware(node)),
      node.gpus.length > 0 && el("span.figure", { "aria-hidden": true }, "booked"),
      node.gpus.length > 0 && el("span.figure.measured", { "aria-hidden": true }, "live")),
    el("ul", {}, node.gpus.map(gpuRow)),
    node.stranded.map((pod) =>
      el("p.note.stranded", {}, el("b", {}, `${fullName(pod)}: `), pod.text)),
    node.closed && el("p.note.closed", {}, el("b", {}, "Takes no GPU pod: "), node.closed),
    node.warnings.map((warning) => el("p.note.warning", {}, el("b", {}, "Warning: "), warning)));
}

// The nodes that are directly in a cell `depth` levels down, and then the cells within it.
export function cellContents(nodes, depth) {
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
