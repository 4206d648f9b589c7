"""What needs attention is counted, one click away, and found by search."""

from selenium.webdriver import Keys

from harness.exporter import Reading
from harness.objects import GIB, inventory, node, pod
from harness.proxy import Answer, Proxy
from harness.wait import until
from tests.e2e.rules import Pods, cordon, gang, namespace, stays
from tests.page.browser import alert, card, gpu, with_gpus

POOL = [{"key": "pool", "value": "batch", "effect": "NoSchedule"}]


def measured(serve, url, min_runtime):
    serve("--prometheus", url, "--usage-interval", "200ms",
          config=f"scheduler: {{minRuntime: {min_runtime}, usage: {{window: 1s}}}}")


def test_one_hot_and_one_failed_gpu_stand_out_among_many_tainted_nodes(cluster, serve, tab):
    cluster.exporter.report(Reading("z-warm", 1, 90))
    measured(serve, cluster.prometheus.url, "5m")
    cluster.add_nodes(*(node(f"n{number:03}", 2, taints=POOL) for number in range(130)),
                      node("photo", 2), node("q1", 2), node("q2", 2), node("q3", 2),
                      node("z-broken", 2, unhealthy=[0]), node("z-warm", 2))
    cordon(cluster, "q3")
    cluster.refuse(pod("large", "4"))
    tab.open()
    tab.wait_alerts("1 waiting pod", "1 failed GPU", "1 hot GPU", "1 cordoned node",
                    "130 tainted nodes")
    assert tab.summary()["Booked"] == "0 of 271 GPUs 262 tainted or cordoned"
    assert tab.texts(f"{card('n000')} .limits") == ["taint pool=batch:NoSchedule"]

    for state, name, tag in [("hot", "z-warm", "hot"), ("failed", "z-broken", "unhealthy"),
                             ("cordoned", "q3", "cordoned")]:
        tab.click(f"{alert(state)} > a")
        tab.wait_nodes(name)
        assert tab.query() == {"state": state}
        assert tab.texts(".node .tag") == [tag] and tab.in_view(".node .tag")
    tab.click('#summary [data-key="GPUs"] small a')
    tab.wait_nodes("z-broken")
    tab.click("#filter a")
    tab.wait("#nodes-count", "1–60 of 136")

    for text, found in [("hot", ["photo", "z-warm"]), ("Failed GPUs", ["z-broken"]),
                        ("cordon", ["q3"])]:
        tab.type("#search", text)
        tab.wait_nodes(*found)
    tab.type("#search", "pool=batch")
    tab.wait("#nodes-count", "1–60 of 130 found")
    assert tab.texts(".waiting h3") == []
    tab.type("#search", "waiting")
    tab.wait(".waiting h3", "default/large")

    tab.resize(360, 640)
    tab.open()
    assert tab.in_view(f"{alert('tainted')} > a")
    assert tab.each("html", "e.scrollWidth - e.clientWidth") == [0]
    tab.evaluate("scrollTo(0, 3000)")
    assert tab.in_view("#skip")
    tab.click("#skip")
    tab.wait_in_view(".waiting h3")


def test_a_gpu_that_fails_under_a_pod_names_it_through_a_restart(cluster, page):
    cluster.add_nodes(node("a", 2), node("b", 2))
    cluster.place(pod("train", "2", on="b"))
    page.open()
    assert page.texts("#attention div") == ["Nothing that shows without live use."]
    cluster.annotate_node("b", {"sharedgpu/gpus": inventory("b", 2, unhealthy=[1])})
    page.wait_alerts("1 failed GPU")
    page.tab_to("1 failed GPU")
    page.tab_to("b")
    page.press(Keys.ENTER)
    page.wait_nodes("b")
    assert page.texts(".stranded") == ["default/train: GPU 1 has failed under it"]
    assert page.focused() == "b"

    cluster.cellshare.kill()
    cluster.annotate_node("b", {"sharedgpu/gpus": inventory("b", 1)})
    cluster.cellshare.start()
    page.wait(".stranded", "default/train: a GPU that it was given has left the node")
    assert page.query() == {"state": "failed", "node": "b"}
    assert page.texts(".node h3, #problem") == ["b"] and page.focused() == "b"


def test_only_a_measured_booking_that_is_not_new_is_idle(cluster, serve, tab):
    def idle():
        return tab.answer()["states"]["idle"]["count"]

    proxy = Proxy(cluster.prometheus.url)
    try:
        cluster.exporter.report(Reading("rests", 0, 0), Reading("works", 0, 30),
                                Reading("free", 0, 0))
        measured(serve, proxy.url, "1h")
        cluster.add_nodes(*(node(name, 1) for name in ("rests", "works", "free", "unmeasured")))
        for name in ("rests", "works", "unmeasured"):
            cluster.place(pod(name, "0.5", on=name))
        cluster.cellshare.wait_metric("gpu_usage_fresh", 3)
        stays(idle, 0, seconds=1.5)

        measured(serve, proxy.url, "1s")
        until("an idle GPU", idle)
        tab.open(search="idle")
        tab.wait_alerts("1 idle GPU")
        tab.wait_nodes("rests")
        assert tab.texts(".gpu :is(.tag, .named li)") == ["idle", "default/rests 50% · 8 GiB"]

        proxy.rule = lambda request: Answer(503)
        tab.wait_words("#attention", "Prometheus cannot be read")
        tab.wait_alerts()
    finally:
        proxy.stop()


def test_a_short_gang_is_listed_and_a_waiting_one_is_one_job(cluster, page):
    cluster.add_nodes(node("a", 3), node("b", 1))
    pods = Pods(cluster)
    pods.place(pod("other", "1", on="b"))
    pods.place(*gang("trio", 3))
    pods.refuse(*gang("later", 4, "8"))
    pods.delete("trio-2")
    cluster.cellshare.wait_metric("waiting_pods", 4)
    page.open()
    page.wait_alerts("4 waiting pods", "1 short gang")
    page.wait(".waiting .members", "and 3 more members like it")
    page.click(f"{alert('short')} > a")
    page.wait_nodes("a")
    assert page.texts(".gang > *") == [
        "default/trio", "2 of the 3 members that it needs, and no pod to take the place"]
    assert page.texts(".waiting") == []


def test_teams_over_and_under_their_guarantees_lead_to_their_nodes(cluster, serve, tab):
    serve(config="""scheduler: {teams: {lab: {namespaces: [default], guarantee: {gpu: 1}},
        owed: {namespaces: [owed], guarantee: {gpu: 2}},
        away: {namespaces: [away], guarantee: {gpu: 2}}}}""")
    cluster.add_nodes(node("a", 2), node("b", 1))
    with namespace(cluster, "owed") as owed:
        cluster.place(pod("borrower", "2"))
        owed.place(pod("first", "1"))
        owed.refuse(pod("second", "1"))
        tab.open()
        tab.wait_alerts("1 waiting pod", "1 team under its share", "1 team over its share")
        for state, row, name in [("under", "owed under its share", "b"),
                                 ("over", "lab borrowing", "a")]:
            tab.click(f"{alert(state)} > a")
            tab.wait_nodes(name)
            assert tab.texts("#teams tbody th") == [row]


def test_mig_instances_are_drawn_and_fail_with_their_card(cluster, page):
    def split(healthy):
        details = {uuid: {"profile": "3g.20gb", "memoryBytes": 20 * GIB} for uuid in ("M-a", "M-b")}
        return with_gpus("mig", {
            "uuid": "GPU-a", "model": "NVIDIA A100", "memoryBytes": 40 * GIB, "healthy": healthy,
            "mig": True, "migInstances": list(details), "migDetails": details})

    cluster.add_nodes(split(True))
    cluster.place(pod("slice", gpu_mem="8Gi"))
    page.open()
    assert page.texts(".gpu .index") == ["GPU 0.0", "GPU 0.1"]
    assert page.texts(f"{gpu('mig', '0.1')} .tag") == ["MIG 3g.20gb"]
    page.wait_alerts()
    cluster.annotate_node("mig", split(False)["metadata"]["annotations"])
    page.wait_alerts("2 failed GPUs")
    assert page.texts(".stranded b") == ["default/slice:"]
