"""The page in Chromium, from the real program on the real control plane."""

import json

import pytest
from selenium.webdriver import Keys

from harness import loopback
from harness.api import NODES, PODS
from harness.exporter import Reading
from harness.objects import GIB, gpu_uuid, node, pod
from harness.proxy import Answer, Delay, Proxy
from harness.wait import until
from tests.e2e.rules import Pods, gang, stays
from tests.e2e.support import NO_SHARE
from tests.page.browser import card, gpu, with_gpus

RACKS = """
cellTypes:
  SERVER: {childCellType: Tesla T4, childCellNumber: 2, isNodeLevel: true}
  RACK: {childCellType: SERVER, childCellNumber: 1}
  ROW: {childCellType: RACK, childCellNumber: 2}
cells:
- cellType: ROW
  cellId: east
  cellChildren:
  - {cellId: %s, cellChildren: [{cellId: b}]}
  - {cellId: upper, cellChildren: [{cellId: a}]}
"""

# The least WCAG contrast of any text against the nearest background colour behind it.
CONTRAST = """
const luminance = (colour) => {
  const [r, g, b] = colour.match(/[\\d.]+/g).map((v) => v / 255)
    .map((v) => (v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4));
  return 0.2126 * r + 0.7152 * g + 0.0722 * b;
};
const behind = (e) => {
  const colour = getComputedStyle(e).backgroundColor;
  return colour === "rgba(0, 0, 0, 0)" ? behind(e.parentElement) : colour;
};
return [...document.body.querySelectorAll("*")]
  .filter((e) => e.checkVisibility() && [...e.childNodes].some((n) => n.data?.trim()))
  .map((e) => {
    const pair = [getComputedStyle(e).color, behind(e)].map((c) => luminance(c) + 0.05);
    return [Math.max(...pair) / Math.min(...pair), e.textContent];
  }).sort((a, b) => a[0] - b[0])[0];
"""


def near(*parts):
    return pytest.approx(list(parts), abs=0.01)


def test_an_empty_cluster_says_so_and_fills_by_itself(cluster, page):
    page.open()
    assert page.texts("#nodes")[0].startswith("No GPU nodes yet")
    assert page.texts("#waiting") == ["No pod is waiting."]
    assert page.texts("nav") == []
    cluster.add_nodes(node("a", 2), node("no-gpus"))
    page.wait_nodes("a")


def test_a_gpu_is_a_bar_of_its_pods(cluster, page):
    cluster.add_nodes(node("a", 1, memory=16 * GIB), node("b", 2, unhealthy=[1]))
    cluster.place(pod("half", "0.5", on="a"))
    cluster.place(pod("fifth", "0.2", on="a", gpu_mem="4Gi"))
    cluster.place(pod("scavenger", on="a", gpu_limit="0.5"))
    page.open(node="a")
    bar = gpu("a", 0)
    page.wait(f"{bar} .tag", "1 pod with no share")
    widths = dict(zip(page.texts(f"{bar} .pod"), page.widths(f"{bar} .pod")))
    assert widths == pytest.approx({"half": 0.5, "fifth": 0.2}, abs=0.01)
    assert page.texts(f"{bar} .figure") == ["70% booked", "12/16 GiB"]
    assert "Live use" not in page.texts("#legend li")
    assert page.widths(f"{bar} .booked") == near(0.75)
    assert sorted(page.texts(".detail li")) == [
        "default/fifth 20% · 4 GiB", "default/half 50% · 8 GiB", "default/scavenger no share"]
    assert page.texts(".detail code") == [gpu_uuid("a", 0)]
    assert page.summary() == {
        "Nodes": "2", "GPUs": "3 1 not offered", "Booked": "0.7 of 2 GPUs", "Pods": "3",
        "Waiting": "0", "Live use": "Off no Prometheus is set"}
    assert page.evaluate("[...new Set(performance.getEntriesByType('resource')"
                         ".map(entry => new URL(entry.name).origin))]") == [page.url]


def test_a_containers_own_figures_are_on_its_gpu(cluster, page):
    cluster.add_nodes(node("a", 2))
    shares = {"llm": "0.75", "embed": "0.5", "rank": "0.5"}
    cluster.place(pod(
        "split", spec={"containers": [{"name": name, "image": "none"} for name in shares]},
        annotations={f"sharedgpu/gpu_request.{name}": share for name, share in shares.items()}))
    page.open(node="a")
    until("the bindings", lambda: "being bound" not in str(page.texts(".detail li")))
    assert sorted(page.texts(".detail li")) == [
        "default/split 100% · 16 GiB · embed 50%, rank 50%", "default/split 75% · 12 GiB · llm 75%"]
    assert page.summary()["Pods"] == "1"


def test_what_is_wrong_with_a_node_is_said_in_words(cluster, page):
    cluster.add_nodes(
        with_gpus("odd", {"healthy": False}, {"mig": True}, {}, links="nonsense"),
        node("broken", annotations={"sharedgpu/gpus": "{"}))
    page.open(node="broken")
    page.wait_nodes("broken", "odd")
    assert [page.texts(f"{gpu('odd', index)} .tag") for index in range(3)] == [
        ["unhealthy"], ["MIG, not shared"], []]
    assert page.texts(f"{gpu('odd', 2)} .bytes") == ["? GiB"]
    assert "link scores are ignored" in page.texts(f"{card('odd')} .warning")[0]
    assert page.texts(f"{card('broken')} .closed")[0].startswith("Takes no GPU pod: ")
    assert page.texts(".detail") == ["This node has no GPUs to show."]


def test_nodes_are_drawn_within_their_cells(cluster, serve, tab):
    serve(config=RACKS % "lower")
    cluster.add_nodes(node("a", 2), node("b", 2), node("loose", 1))
    tab.open()
    tab.wait("#nodes > .cards h3", "loose")
    assert tab.texts("#nodes > .cell > .cell-name") == ["row east"]
    assert tab.texts(".cell .cell :is(.cell-name, h3)") == ["rack lower", "b", "rack upper", "a"]


def test_live_use_is_drawn_over_the_bookings(cluster, serve, tab):
    proxy = Proxy(cluster.prometheus.url)
    try:
        cluster.exporter.report(Reading("live", 0, 90, 4 * GIB), Reading("live", 1, 10))
        serve("--prometheus", proxy.url, "--usage-interval", "200ms",
              config="scheduler: {usage: {window: 1s}}")
        cluster.add_nodes(node("live", 3, memory=16 * GIB))
        cluster.cellshare.wait_metric("gpu_utilization", 0.9, gpu=0)
        tab.open()
        tab.wait(".gpu .live", "90% in use", "10% in use", "– in use")
        assert tab.widths(".gpu .use") == near(0.9, 0.1)
        assert tab.widths(f"{gpu('live', 0)} .used") == near(0.25)
        assert tab.texts(".gpu .tag") == tab.texts(f"{gpu('live', 0)} .tag") == ["hot"]
        assert tab.summary()["Live use"] == "On from Prometheus"
        proxy.rule = lambda request: Answer(503)
        tab.wait_words("#summary", "Prometheus cannot be read")
    finally:
        proxy.stop()


def test_a_pod_is_marked_until_its_binding_is_seen(cluster, api_proxy, page):
    delays = []

    def hold_bindings(request):
        if request.is_binding:
            delays.append(Delay(request))
            return delays[-1]

    cluster.add_nodes(node("a", 1))
    api_proxy.rule = hold_bindings
    cluster.submit(pod("p", "0.5"))
    delay = until("the Binding to be sent", lambda: delays)[0]
    try:
        page.open(node="a")
        assert page.texts(".detail li") == ["default/p 50% · 8 GiB · being bound"]
        assert page.each(".bar .pod", "getComputedStyle(e).outlineStyle") == ["dashed"]
    finally:
        delay.released.set()
    page.wait(".detail li", "default/p 50% · 8 GiB")
    assert page.each(".bar .pod", "getComputedStyle(e).outlineStyle") == ["none"]


def test_a_reservation_takes_only_what_is_left_of_the_bar(cluster, serve, tab):
    serve(config="scheduler: {queue: {reserveAfter: 1s}}")
    cluster.add_nodes(node("a", 1))
    cluster.place(pod("holder", "0.6"))
    cluster.refuse(pod("whole", "1"))
    tab.open()
    tab.wait(".bar .reserved", "whole")
    assert tab.widths(".bar .pod") == near(0.6, 0.4)
    assert tab.texts(".gpu :is(.share, .tag)") == ["60% booked", "reserved"]


def test_an_open_node_shows_its_links_as_a_heat_map(cluster, page):
    links = [[-1, 0, 0, 0], [0, -1, 200, 10], [0, 200, -1, 50], [0, 10, 50, -1]]
    # GPU 0 is left out, so positions and indices differ.
    cluster.add_nodes(with_gpus("a", {"index": 1}, {"index": 2}, {"index": 3}, links=links),
                      node("single", 1))
    page.open()
    assert page.texts(".detail") == []
    page.click(f"{card('a')} button")
    assert page.each(".links tr", "[...e.cells].map(cell => cell.textContent).join(' ')") == [
        "GPU 1 2 3", "1 · 200 10", "2 200 · 50", "3 10 50 ·"]
    shades = dict(page.each(".links [data-heat]", "[e.textContent, getComputedStyle(e)"
                            ".backgroundColor.match(/\\d+/g).reduce((sum, v) => sum + +v, 0)]"))
    assert shades["10"] > shades["50"] > shades["200"]

    page.click(f"{card('single')} .bar")
    assert page.each(".detail", "e.ariaLabel") == ["GPUs of single"]
    assert page.texts(".links") == []
    assert page.query() == {"node": "single"}


def test_waiting_pods_are_listed_in_order_with_their_reasons(cluster, page):
    cluster.add_nodes(node("a", 1))
    pods = Pods(cluster)
    pods.place(pod("holder", "1"))
    pods.refuse(pod("patient", "0.5"), words=NO_SHARE)
    pods.refuse(pod("urgent", "4", priority="90"))
    pods.refuse(gang("pair", 2, priority="50")[0])
    pods.submit(pod("queued", "1", priority="10",
                    spec={"schedulingGates": [{"name": "sharedgpu/queue"}]}))
    page.open()
    page.wait(".waiting h3",
              "default/urgent", "default/pair-0", "default/queued", "default/patient")
    assert "4 GPUs" in page.texts(".waiting .request")[0]
    assert page.texts(".waiting .tag") == ["gang pair", "gated"]
    assert page.texts(".waiting:last-child .reasons li") == [f"1 node(s) had {NO_SHARE}"]
    until("each cause and its remedies", lambda: page.texts(".cause, .remedies li") == [
        text for each in page.answer()["waiting"] for text in (each["cause"], *each["remedies"])
        if text])
    assert all(page.each(".waiting", "e.querySelector('.cause, .reasons').textContent"))

    page.type("#search", "PAIR")
    page.wait(".waiting h3", "default/pair-0")
    pods.submit(pod("pair-of-halves", "1.5"))
    page.wait(".waiting h3", "default/pair-0", "default/pair-of-halves")
    assert "so write 1 or 2" in " ".join(page.texts(".waiting:last-child"))
    pods.delete("pair-of-halves")
    page.wait(".waiting h3", "default/pair-0")


def test_a_long_queue_has_pages_and_a_page_that_empties_is_left(cluster, cellshare, page):
    cluster.add_nodes(node("a", 1))
    cluster.api.create_all(PODS, (pod(f"p{number}", "8") for number in range(52)))
    cellshare.wait_metric("waiting_pods", 52)
    page.open()
    assert page.texts("#waiting-count") == ["1–50 of 52"]
    first = page.texts(".waiting h3")
    page.click("#waiting-pager .next")
    page.wait("#waiting-count", "51–52 of 52")
    second = page.texts(".waiting h3")
    assert sorted(first + second) == sorted(f"default/p{number}" for number in range(52))

    for name in second:
        cluster.delete_pod(name.removeprefix("default/"))
    page.wait(".waiting h3", *first)
    assert page.query() == {}


def test_search_finds_nodes_and_is_kept_in_the_url(cluster, serve, tab):
    serve(config=RACKS % "lower")
    cluster.add_nodes(node("a", 2), node("b", 2), node("loose", 1, "NVIDIA L4"))
    cluster.place(pod("needle", "0.5", on="a"))
    cluster.place(pod("hay", "0.5", on="a"))
    tab.open()
    for text, found in [("LOOSE", "loose"), ("lower", "b"), ("nvidia l4", "loose"),
                        (gpu_uuid("b", 1), "b"), ("default/need", "a")]:
        tab.type("#search", text)
        tab.wait_nodes(found)
    assert tab.texts(".bar [data-sought]") == ["needle"]
    assert tab.summary()["Nodes"] == "3"

    odd = "a&limit=0 #%+é"
    tab.type("#search", odd)
    tab.wait("#nodes", f"No node matches “{odd}”.")
    assert tab.query() == {"search": odd}
    tab.driver.refresh()
    tab.wait("#nodes", f"No node matches “{odd}”.")
    assert tab.each("#search", "e.value") == [odd]


def test_a_slow_answer_to_an_old_search_is_dropped(cluster, page):
    delays = []

    def hold_old(request):
        if "search=old&" in request.target:
            delays.append(Delay(request))
            return delays[-1]

    cluster.add_nodes(node("old", 1), node("new", 1))
    proxy = Proxy(page.url)
    try:
        proxy.rule, page.url = hold_old, proxy.url
        page.open()
        page.type("#search", "old")
        delay = until("the search to be sent", lambda: delays)[0]
        page.type("#search", "new")
        page.wait_nodes("new")
        delay.released.set()
        stays(lambda: page.texts(".node h3, #problem"), ["new"])
    finally:
        proxy.stop()


def test_a_link_to_a_page_that_does_not_exist_still_shows_the_cluster(cluster, page):
    cluster.add_nodes(node("a", 1))
    for number in ("7", "-1", "1e99", "two"):
        page.open(page=number, waitingPage=number, node="gone")
        assert page.texts(".node h3") == ["a"]
        assert page.texts("#problem") == []


def test_a_refresh_keeps_focus_scroll_selection_and_the_open_node(cluster, page):
    cluster.add_nodes(*(node(f"n{number:02}", 4) for number in range(1, 13)))
    page.resize(700, 600)  # two cards to a row, so that two new ones move the rest down by one
    page.open()
    page.click(f"{card('n09')} button")
    page.each(".detail tr:last-child code", "getSelection().selectAllChildren(e)")
    assert page.evaluate("scrollY") > 0
    top = page.each(card("n09"), "e.getBoundingClientRect().top")

    cluster.add_nodes(node("m1", 4), node("m2", 4))
    cluster.place(pod("p", "0.5", on="n09"))
    page.wait(".detail li b", "default/p")
    assert len(page.texts(".node h3")) == 14
    assert page.focused() == "n09"
    assert page.each(card("n09"), "e.getBoundingClientRect().top") == pytest.approx(top, abs=1)
    assert page.evaluate("getSelection().toString()") == gpu_uuid("n09", 3)


def test_the_keyboard_is_enough(cluster, page):
    cluster.add_nodes(node("left", 2), node("right", 2))
    page.open()
    page.press(Keys.TAB, Keys.TAB)
    assert page.focused() == "Skip to the waiting pods"
    page.tab_to("2 nodes")
    page.press(Keys.ENTER)
    until("the list to have the focus", lambda: page.focused() == "Nodes")
    page.press(Keys.TAB, Keys.TAB, Keys.ENTER)
    assert page.texts("[aria-expanded=true]") == ["right"]
    page.press(Keys.TAB)
    assert page.focused() == "Link scores"
    page.press(Keys.ESCAPE)
    assert page.texts(".detail") == []
    assert page.focused() == "right"

    page.press("/", "left")
    page.wait_nodes("left")
    page.press(Keys.TAB, Keys.ENTER)
    assert page.focused() == "Waiting"


def test_an_outage_is_shown_over_the_last_answer_until_it_ends(cluster, api_proxy, page):
    cluster.add_nodes(node("a", 1))
    page.open()
    cluster.cellshare.kill()
    page.wait_words("#problem", "Cannot reach cellshare")
    assert "out of date" in page.texts("#problem")[0]
    assert page.texts(".node h3") == ["a"]

    api_proxy.rule = lambda request: Answer(503)
    cluster.cellshare.start(wait=False)
    page.wait_words("#problem", "cellshare is not ready: ")
    page.open()
    assert page.texts("main") == []  # and so no claim that the cluster is empty

    cluster.api.create(NODES, node("b", 1))
    api_proxy.rule = lambda request: None
    page.wait_nodes("a", "b")
    assert page.texts("#problem") == []


def test_markup_in_names_stays_text(cluster, serve, tab):
    def markup(word):
        return f'"><img/src={word}><u>{word}</u>&amp;'  # a UUID may hold no space

    serve(config=RACKS % json.dumps(markup("cell")))
    cluster.add_nodes(with_gpus("b", {"model": markup("model"), "uuid": markup("uuid")}, {}))
    cluster.refuse(pod("p", "1", annotations={"sharedgpu/gpu_model": "<u>wish</u>"}))
    tab.open(node="b")
    assert markup("cell") in tab.texts(".cell-name b")
    assert markup("model") in tab.texts(".hardware")[0]
    assert tab.texts(".detail code") == [markup("uuid")]
    assert "<img/src=model>" in " ".join(tab.texts(".warning"))
    tab.wait_words(".waiting .request", "<u>wish</u>")
    assert tab.evaluate("document.querySelectorAll('img, u').length") == 0

    tab.open(search=markup("search"))
    assert tab.texts("#nodes") == [f"No node matches “{markup('search')}”."]


def test_it_is_readable_in_light_and_dark_and_in_a_narrow_window(cluster, page):
    scores = [0, 10, 20, 50, 100, 200]
    links = [[scores[(a + b) % 6] for a in range(16)] for b in range(16)]
    cluster.add_nodes(node("a", 16, "Long" * 40, links=links, unhealthy=[3]),
                      node("b" * 63, 1, links="nonsense"))
    cluster.place(pod("p" * 200, "0.5", on="a"))
    cluster.refuse(pod("w" * 200, "32"))
    page.open(node="a")
    backgrounds = set()
    for scheme in ("light", "dark"):
        page.prefer(scheme)
        backgrounds.update(page.each("html", "getComputedStyle(e).backgroundColor"))
        contrast, text = page.driver.execute_script(CONTRAST)
        assert contrast >= 4.5, f"{text!r} in {scheme}"
    assert len(backgrounds) == 2
    for width in (1400, 360):
        page.resize(width, 800)
        assert page.each("html", "e.scrollWidth - e.clientWidth") == [0]


def test_the_server_refuses_bad_parameters_and_other_sites_names(page):
    def status(query="", host="localhost:8891"):
        return loopback.session().get(f"{page.url}/api/v1/cluster?{query}", timeout=30,
                                      headers={"Host": host}).status_code

    assert status("limit=500&offset=9&waitingOffset=9") == 200
    for query in ("limit=0", "limit=501", "offset=-1", "waitingOffset=x", "state=warm"):
        assert status(query) == 400, query
    assert status(host="elsewhere.example") == 403


def test_each_team_shows_its_guarantee_use_borrowing_and_queue(cluster, serve, page):
    serve(config="""scheduler: {teams: {top: {limit: {gpu: 3}},
                    lab: {parent: top, namespaces: [default], guarantee: {gpu: 0.5}}}}""")
    cluster.add_nodes(node("a", 2))
    cluster.place(pod("first", "2"))
    cluster.refuse(pod("second", "1"))
    page.open()
    page.wait("#teams tbody th", "top borrowing", "lab borrowing")
    assert page.texts("#teams td") == ["0.5", "2", "1.5", "3", "1", "1",
                                       "0.5", "2", "1.5", "–", "1", "1"]
