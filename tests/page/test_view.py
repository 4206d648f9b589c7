"""Links, Back, and what must hold still while the reader looks around."""

from harness.objects import node, pod
from harness.wait import until
from tests.e2e.rules import namespace
from tests.page.browser import card, gpu


def test_a_link_shows_its_node_and_back_retraces_each_step(cluster, page):
    cluster.add_nodes(*(node(f"n{number:03}", 4) for number in range(110)))
    page.open(node="n100")
    page.wait_in_view(f"{card('n100')} button")
    assert page.query() == {"page": "2", "node": "n100"}
    scrolled = page.evaluate("scrollY")

    page.type("#search", "n007")
    page.wait_nodes("n007")
    page.click(".node button")
    assert page.query() == {"search": "n007", "node": "n007"}
    page.driver.back()
    page.wait(".detail")
    assert page.query() == {"search": "n007"}
    page.driver.back()
    page.wait_in_view(f"{card('n100')} button")
    assert page.evaluate("scrollY") == scrolled
    assert page.each("#search", "e.value") == [""]
    page.driver.forward()
    page.wait_nodes("n007")

    page.open()
    page.evaluate("scrollTo(0, 1500)")
    page.press("/", "n0")
    page.wait("#nodes-count", "1–60 of 100 found")
    assert page.evaluate("scrollY") == 1500

    page.open(node="gone")
    assert page.texts("#no-such-node") == ["The node “gone” is not among these."]


def test_a_found_pod_has_its_own_figures_and_its_namespaces_colour(cluster, page):
    def colour():
        return page.each('.bar [title^="research/"]', "getComputedStyle(e).backgroundColor")

    cluster.add_nodes(node("a", 1), node("b", 2))
    cluster.place(pod("nearly", "0.995", on="a"))
    with namespace(cluster, "research") as research:
        research.place(pod("needle", "0.25", on="b"))
        page.open()
        assert page.texts(f"{gpu('a', 0)} .share") == ["99.5% booked"]
        among_others = until("its bar", colour)
        assert len(set(page.each(".bar .pod", "getComputedStyle(e).backgroundColor"))) == 2

        page.open(search="needle")
        page.wait(".named li", "research/needle 25% · 4 GiB")
        assert colour() == among_others
