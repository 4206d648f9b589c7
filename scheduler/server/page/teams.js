// The table of teams.

import { columnHead, el } from "./dom.js";
import { count } from "./text.js";

const TAGS = {
  under: ["span.tag.warning", "under its share"],
  over: ["span.tag", "borrowing"],
};

export function teamTable(teams) {
  const row = (team) => el("tr", { "data-key": team.name },
    el("th", { scope: "row", style: `padding-left: ${team.depth}rem` }, team.name, " ",
      team.state && el(TAGS[team.state][0], {}, TAGS[team.state][1])),
    [team.guarantee || "–", count(team.bookedGpus), count(team.borrowedGpus), team.limit || "–",
      count(team.weight), count(team.waiting)].map((figure) => el("td", {}, figure)));
  const heads = ["Team", "Guarantee", "Booked", "Borrowed", "Limit", "Weight", "Waiting"];
  return el("table.teams", {},
    el("thead", {}, el("tr", {}, heads.map(columnHead))), el("tbody", {}, teams.map(row)));
}
