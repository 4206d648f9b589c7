// The count and the page buttons above a list.

import { $, setText } from "./dom.js";
import { count } from "./text.js";
import { view } from "./view.js";

export const lastPage = (total, perPage) => Math.max(1, Math.ceil(total / perPage));

export function drawPager(list, page, perPage, total) {
  const last = lastPage(total, perPage);
  const range =
    `${count((page - 1) * perPage + 1)}–${count(Math.min(page * perPage, total))} of `;
  const found = view.search || view.state ? " found" : "";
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

// `name` is the view's for the page number.
export function listenToPager(pager, name, turned) {
  const input = pager.querySelector("input");
  const turnTo = (page) => {
    input.value = Math.min(Math.max(1, Math.trunc(page) || view[name]), input.max);
    if (input.valueAsNumber === view[name]) return;
    turned(input.valueAsNumber);
    const section = pager.closest("section");
    if (section.getBoundingClientRect().top < 0) section.scrollIntoView();
  };
  pager.querySelector(".previous").addEventListener("click", () => turnTo(view[name] - 1));
  pager.querySelector(".next").addEventListener("click", () => turnTo(view[name] + 1));
  input.addEventListener("change", () => turnTo(input.valueAsNumber));
}
