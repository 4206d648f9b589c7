"""Which of a stand-in agent's series, in a real Prometheus, get a pod evicted as idle."""

import time

from harness.api import PODS
from harness.exporter import Reading, series
from harness.objects import node, pod
from harness.wait import until


def test_only_a_fresh_and_undisputed_figure_for_this_very_pod_evicts(cluster, serve):
    serve("--prometheus", cluster.prometheus.url, "--usage-interval", "200ms",
          config="scheduler: {evictIdleAfter: 1h}")
    cluster.add_nodes(node("idle-host", 1))
    spared = {"recent", "stale", "disputed", "namesake", "unmeasured"}
    uids = {name: cluster.place(pod(name, "0.1")).pod["metadata"]["uid"]
            for name in ("idle", *spared)}

    def idle(name, seconds, uid=None, since=1):
        return series({"namespace": "default", "pod": name, "uid": uid or uids[name],
                       "since": since}, cellshare_agent_pod_gpu_idle_seconds=seconds)

    page = (idle("idle", 3600) + idle("recent", 3599) + idle("namesake", 9000, uid="earlier")
            + idle("disputed", 9000) + idle("disputed", 0, since=2)
            + f"{idle('stale', 9000).strip()} {int(time.time() - 45) * 1000}\n")
    cluster.exporter.report(Reading("idle-host", 0, 0), style=lambda gpu: page)
    until("all six series",
          lambda: len(cluster.prometheus.query("cellshare_agent_pod_gpu_idle_seconds")) == 6)
    cluster.cellshare.restart()  # it looks at once, and then only after a minute

    cluster.cellshare.wait_log("evicted default/idle")
    cluster.settle()
    assert {each["metadata"]["name"] for each in cluster.api.items(PODS)} == spared
