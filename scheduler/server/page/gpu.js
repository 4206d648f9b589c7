// One GPU on its node's card: its bars, figures and tags.

import { el, width } from "./dom.js";
import { counted, fullName, gib, listed, percent, roughPercent, size } from "./text.js";
import { isSought } from "./view.js";

const HUES = 11;
const PHASES = { bound: "", held: "being bound", reserved: "reserved" };

// From the name alone, so that it is the same in every tab, and whatever else is shown. Each hue
// has two shades, to make it rarer for two namespaces to look alike.
function tint(namespace) {
  let hash = 0;
  for (const letter of namespace) hash = (hash * 37 + letter.codePointAt(0)) % 65521;
  return { "data-tint": hash % HUES, "data-deep": hash % 2 === 1 };
}

const booking = (pod) => listed(
  pod.share > 0 ? percent(pod.share) : "no share",
  pod.memoryBytes > 0 && size(pod.memoryBytes),
  pod.containers?.map((each) => `${each.name} ${percent(each.share)}`).join(", "),
  PHASES[pod.state]);

const podMark = (pod, attributes, ...children) =>
  el(`span.pod.${pod.state}`, { ...tint(pod.namespace), ...attributes }, ...children);

export const podLine = (pod) => el("li", { "data-sought": isSought(fullName(pod)) },
  podMark(pod, {}), el("b", {}, fullName(pod)), " ", el("small", {}, booking(pod)));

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

export function memoryInWords(gpu) {
  const booked = `${gib(gpu.bookedBytes)} of ${gib(gpu.memoryBytes)} GiB booked`;
  return listed(gpu.memoryBytes > 0 ? booked : "memory size unknown",
    gpu.usedBytes !== null && `${size(gpu.usedBytes)} in use`);
}

export const numberOf = (gpu) =>
  ("instance" in gpu ? `${gpu.index}.${gpu.instance}` : gpu.index);

// What the bar cannot show.
function gpuTags(gpu) {
  const shareless = gpu.pods.filter((pod) => pod.share === 0 && pod.state !== "reserved").length;
  return [
    !gpu.healthy && el("span.tag.bad", {}, "unhealthy"),
    gpu.hot && el("span.tag.bad", { title: "Busier than its bookings explain" }, "hot"),
    gpu.idle && el("span.tag.warning", { title: "Booked, and not in use" }, "idle"),
    "instance" in gpu && el("span.tag", {}, gpu.model.slice(gpu.model.lastIndexOf("MIG "))),
    gpu.mig && el("span.tag", {}, "MIG, not shared"),
    gpu.pods.some((pod) => pod.state === "reserved") && el("span.tag", {}, "reserved"),
    shareless > 0 && el("span.tag", {}, `${counted(shareless, "pod")} with no share`),
  ].filter(Boolean);
}

export function gpuRow(gpu) {
  const tags = gpuTags(gpu);
  // The figures beside the bar are the whole GPU's.
  const named = gpu.pods.filter((pod) => gpu.idle || isSought(fullName(pod)));
  return el("li.gpu", {
    "data-key": numberOf(gpu),
    "data-unoffered": !gpu.healthy || gpu.mig,
    "data-sought": isSought(gpu.uuid, ...gpu.pods.map(fullName)),
  },
  el("span.index", {}, el("span.spoken", {}, "GPU "), numberOf(gpu)),
  el("div.bars", {}, shareBar(gpu), memoryBar(gpu)),
  el("span.figure.share", {}, percent(gpu.bookedShare), el("span.spoken", {}, " booked")),
  el("span.figure.live.measured", {},
    gpu.utilization === null ? "–" : roughPercent(gpu.utilization),
    el("span.spoken", {}, " in use")),
  el("span.figure.bytes", {},
    gpu.memoryBytes > 0 ? `${gib(gpu.bookedBytes)}/${gib(gpu.memoryBytes)} GiB` : "? GiB"),
  tags.length > 0 && el("div.tags", {}, tags),
  named.length > 0 && el("ul.named", {}, named.map(podLine)));
}
