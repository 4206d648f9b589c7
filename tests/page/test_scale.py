"""The page on a cluster of 5,000 nodes."""

import pytest
from selenium.webdriver import Keys

from harness.api import NODES
from harness.cluster import Cluster
from harness.objects import gpu_uuid, node
from tests.page.browser import card

NAMES = [f"node-{number:04}" for number in range(5000)]


@pytest.fixture
def large(address):
    """A control plane of its own: discarding one is quicker than deleting so many nodes."""
    with Cluster() as cluster:
        cluster.start_control_plane()
        cluster.api.create_all(NODES, (node(name, 8) for name in NAMES))
        cluster.cellshare.flags = ["--ui-listen", address]
        cluster.cellshare.start()
        yield cluster


def test_every_node_is_within_reach_and_one_page_is_loaded(large, tab):
    tab.open()
    assert tab.summary()["GPUs"] == "40,000"
    assert tab.texts("#nodes-count") == ["1–60 of 5,000"]
    assert tab.texts(".node h3") == NAMES[:60]
    assert tab.evaluate("document.querySelectorAll('*').length") < 10_000
    assert max(tab.evaluate("performance.getEntriesByType('resource')"
                            ".map(entry => entry.decodedBodySize)")) < 250_000

    tab.evaluate("scrollTo(0, 2000)")
    tab.click("#nodes-pager .next")
    tab.wait_nodes(*NAMES[60:120])
    assert 0 < tab.each(".node", "e.getBoundingClientRect().top")[0] < 400
    tab.press(Keys.ENTER)
    tab.wait_nodes(*NAMES[120:180])

    tab.type("#nodes-pager input", "999" + Keys.ENTER)
    tab.wait_nodes(*NAMES[4980:])
    assert tab.query() == {"page": "84"}
    tab.click("#nodes-pager .previous")
    tab.wait_nodes(*NAMES[4920:4980])

    tab.type("#search", "node-12")
    tab.wait("#nodes-count", "1–60 of 100 found")
    tab.type("#search", gpu_uuid("node-4321", 7))
    tab.wait_nodes("node-4321")
    assert tab.texts(".gpu[data-sought] .index") == ["GPU 7"]
    tab.click(".node button")
    assert len(tab.texts(".links td")) == 64

    tab.open(node="node-4321")
    tab.wait_in_view(f"{card('node-4321')} button")
    assert tab.texts("#nodes-count") == ["4,321–4,380 of 5,000"]
