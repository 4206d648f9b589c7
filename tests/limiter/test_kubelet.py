"""The limiter in containers, through the real webhook, scheduler, agent, kubelet and containerd."""

import pytest

from harness.objects import GIB
from harness.wait import until
from tests.limiter.containers import Containers
from tests.limiter.pods import OnGpu, about, built, shares
from tests.limiter.released_agent import released_agent
from tests.node.conftest import kubelet_cluster, node, place  # noqa: F401
from tests.node.demands import WHOLE_POD, Demand, by_hand, submit_unscheduled
from tests.node.gpu_node import container, gpu_pod

PRELOAD = 'echo "preload [$(cat /etc/ld.so.preload)]"'
WRITE_PEERS = """
for file in /opt/cellshare/peers/* /opt/cellshare/peers/new /opt/cellshare/lib/limits; do
  if (true >>$file) 2>/dev/null; then echo "wrote $file"; else echo "refused $file"; fi
done
"""


@pytest.fixture
def containers(node, old_system):  # noqa: F811
    made = Containers(node, old_system)
    yield made
    made.close()


def start_agent(gpu_node, gpus=1):
    gpu_node.install_nvidia(gpus)
    gpu_node.start("--limiter", built("libcellshare-limiter.so"))
    return gpu_node.agent


def test_a_pods_containers_share_limits_that_outlast_the_agent(containers):
    agent = start_agent(containers.node)
    root, user = containers.start("pair", "0.2", "0.3", 0, 1000)
    (neighbour,) = containers.start("neighbour", "0.5", "0.5", 0, script=WRITE_PEERS)
    lines = containers.node.view("neighbour", "0").lines
    assert [line.split()[0] for line in lines if " /opt/cellshare/" in line] == ["refused"] * 4

    root.allocate(GIB // 2)
    assert user.do("info")[:2] == [GIB // 2, GIB] and user.is_refused(GIB)
    neighbour.allocate(GIB)

    agent.kill()
    user.allocate(GIB // 2)
    assert root.is_refused(1)
    first, second, other = shares(root.busy(), user.busy(), neighbour.busy())
    assert [first + second, other] == about([0.3, 0.5], 3)

    agent.start()

    def counter(name, pod):
        return agent.metrics().total(f"cellshare_agent_pod_gpu_{name}_total", pod=pod)

    assert until("the counters", lambda: counter("refused_allocations", "pair")) == 2
    assert counter("refused_allocations", "neighbour") == 0
    assert counter("throttled_seconds", "pair") > 0.5
    containers.node.wait_offering()

    user.send("exit")
    until("the other container's memory", lambda: root.free_bytes() == GIB // 2)


def test_accounts_outlast_the_agent_but_not_a_reboot(containers):
    agent = start_agent(containers.node)
    (probe,) = containers.start("early", "0.5", "0.5", 0)
    assert probe.is_refused(2 * GIB)
    for rebooted in (False, True):
        agent.kill()
        if rebooted:
            (agent.state_dir / "boot_id").write_text("an earlier boot")
        agent.start()
        containers.node.wait_offering()
        assert len(list(agent.state_dir.glob("accounts/*"))) == (0 if rebooted else 1)


def counted(agent, name, **labels):
    return agent.metrics().values(f"cellshare_agent_{name}_total", **labels)


def test_parts_of_two_gpus_are_each_limited(containers, place):  # noqa: F811
    agent = start_agent(containers.node, 2)
    place(containers.pod("halves", None, containers.container("halves", "main", 1000)),
          {WHOLE_POD: Demand([0, 1], 0.3, 0.3)})
    probe = containers.probe("halves")
    for gpu in (0, 1):
        probe.on(gpu).allocate(GIB)
    assert probe.is_refused(1)

    probe.busy().sleep(1)
    until("GPU 1 to be throttled", lambda: any(counted(agent, "pod_gpu_throttled_seconds", gpu=1)))
    assert counted(agent, "pod_gpu_throttled_seconds", gpu=0) == [0]
    assert counted(agent, "pod_gpu_refused_allocations", gpu=0) == [0]
    assert counted(agent, "pod_gpu_refused_allocations", gpu=1) == [1]
    probe.on(0).busy()
    assert shares(OnGpu(probe, 0), OnGpu(probe, 1)) == about([0.3, 0.3])


def test_containers_with_demands_of_their_own_are_neighbours(containers, place):  # noqa: F811
    agent = start_agent(containers.node)
    setup, small, large = (containers.container("split", name)
                           for name in ("setup", "small", "large"))
    place(containers.pod("split", None, small, large, initContainers=[setup]),
          {"setup": Demand([0], 0.3, 0.3, 3 * GIB), "small": Demand([0], 0.2),
           "large": Demand([0], 0.8, 1, 2 * GIB)})
    setup = containers.probe("split", "setup")
    assert setup.free_bytes() == 3 * GIB
    assert shares(setup.busy()) == about([0.3])
    containers.node.end_container("split", "setup")

    small, large = (containers.probe("split", name) for name in ("small", "large"))
    small.allocate(GIB)
    large.allocate(2 * GIB)
    assert small.is_refused(1) and large.is_refused(1) and large.is_refused(1)
    for name, refusals in {"setup": 0, "small": 1, "large": 2}.items():
        assert counted(agent, "container_gpu_refused_allocations", container=name) == [refusals]
    assert counted(agent, "pod_gpu_refused_allocations") == [3]
    assert shares(small.busy(), large.busy()) == about([0.2, 0.8], 3)


def test_a_container_without_a_demand_gets_no_limiter(node, place):  # noqa: F811
    start_agent(node)
    place(gpu_pod("init-only", None, container(script=PRELOAD),
                  initContainers=[container("setup", False, PRELOAD)]), {"setup": Demand([0], 0.5)})
    assert "preload []" not in node.view("init-only", "setup").lines
    assert "preload []" in node.view("init-only").lines


def test_pods_of_the_released_agent_outlast_an_upgrade(containers):
    gpu_node = containers.node
    gpu_node.install_nvidia(2)
    record = submit_unscheduled(
        gpu_node, containers.pod("old", None, containers.container("old", "main"),
                                 initContainers=[container("setup")]),
        {WHOLE_POD: Demand([1], 0.8)})
    with released_agent(gpu_node, record):
        gpu_node.bind("old", record)
        gpu_node.assert_has_its_devices("old", "setup")

    gpu_node.start("--limiter", built("libcellshare-limiter.so"))
    gpu_node.end_container("old", "setup")
    gpu_node.assert_has_its_devices("old")
    old = containers.probe("old")
    assert old.free_bytes() == GIB and old.is_refused(2 * GIB)

    by_hand(gpu_node, containers.pod("new", None, containers.container("new", "main")),
            {"main": Demand([0, 1], 0.2)})
    new = containers.probe("new").on(1)
    assert shares(old.busy(), new.busy()) == about([0.8, 0.2], 3)

    gpu_node.end_container("old")
    gpu_node.assert_has_its_devices("old", restarts=1)
    assert containers.probe("old", restarts=1).is_refused(2 * GIB)
    assert counted(gpu_node.agent, "pod_gpu_refused_allocations", pod="old") == [2]


def test_containers_that_the_released_agent_gave_one_folder_are_refused(node):  # noqa: F811
    node.install_nvidia(2)
    record = submit_unscheduled(node, gpu_pod("early", None, initContainers=[container("setup")]),
                                {"setup": Demand([0], 0.5), "main": Demand([1], 0.5)})
    with released_agent(node, record):
        node.bind("early", record)
        node.wait_failure("early", "PreStartContainer")
    node.start()
    node.wait_failure("early", "cannot be told apart")


@pytest.mark.parametrize("vendor, request_", [("nvidia", "1"), ("amd", "0.5")])
def test_a_whole_gpu_and_an_amd_gpu_get_no_limiter(node, vendor, request_):  # noqa: F811
    getattr(node, f"install_{vendor}")(1)
    node.start("--limiter", built("libcellshare-limiter.so"))
    view = node.run(gpu_pod("free", request_, container(script=PRELOAD)))
    assert "preload []" in view.lines and not any("ld.so" in line for line in view.lines)
