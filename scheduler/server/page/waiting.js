// The waiting jobs, and the gangs that run below their minimum.

import { el } from "./dom.js";
import { age, count, counted, fullName } from "./text.js";

const podHeading = ({ namespace, name }) => el("h3", {}, el("span", {}, `${namespace}/`), name);

// A gang's members that follow each other, and have the same to say, are one job.
function jobsOf(pods) {
  const story = ({ namespace, gang, request, gated, cause, remedies }) =>
    JSON.stringify([namespace, gang, request, gated, cause, remedies]);
  const jobs = [];
  for (const pod of pods) {
    const last = jobs.at(-1);
    if (pod.gang && last && story(last[0]) === story(pod)) last.push(pod);
    else jobs.push([pod]);
  }
  return jobs;
}

function jobCard([pod, ...others]) {
  const reasons = pod.reasons.filter(({ text }) => text !== pod.cause);
  const byNode = el("ul.reasons", {},
    reasons.map(({ reason, text }) => el("li", { title: reason }, text)));
  const untried = pod.gated ? "Behind the queue's gate until it fits." : "No reason is known yet.";
  const cause = pod.cause || (reasons.length === 0 && untried);
  return el("li.waiting", { "data-key": fullName(pod) },
    podHeading(pod),
    el("time", { datetime: pod.created, title: `Created ${pod.created}` }, age(pod.created)),
    el("p.request", {}, pod.request, " ",
      pod.gang && el("span.tag", {}, `gang ${pod.gang}`), " ",
      pod.gated && el("span.tag", {}, "gated")),
    others.length > 0 && el("p.members", { title: others.map(({ name }) => name).join(", ") },
      `and ${counted(others.length, "more member")} like it`),
    cause && el("p.cause", {}, cause),
    pod.remedies.length > 0 && el("ul.remedies", { "aria-label": "Remedies" },
      pod.remedies.map((remedy) => el("li", {}, remedy))),
    reasons.length > 0 && byNode);
}

export const waitingList = (pods) => el("ol", {}, jobsOf(pods).map(jobCard));

function gangCard(gang) {
  const coming = gang.waiting > 0 ? `${count(gang.waiting)} waiting` : "no pod to take the place";
  return el("li.gang", { "data-key": fullName(gang) }, podHeading(gang),
    el("p", {}, `${count(gang.present)} of the ${count(gang.minimum)} members that it needs, ` +
      `and ${coming}`));
}

export const gangList = (gangs) => el("ul.cards", {}, gangs.map(gangCard));
