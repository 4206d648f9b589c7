"""The faults. Each is brief and ends by itself, so that it overlaps the load and the next one."""

import contextlib
import json
import random
import threading
import time
from collections import Counter

from harness.api import NODES
from harness.objects import GIB, node, offering
from harness.proxy import Delay, LoseReply, LoseRequest
from tests.faults.jobs import GUARANTEES, LIMITED, WEIGHED

NODE_NAMES = [f"node-{number}" for number in range(24)]
GPUS_PER_NODE = 4
QUOTAS = {LIMITED: (10_500, 160 * GIB), WEIGHED: (5000, None)}
# Shorter than the shipped one, for more changes of leader in the same time.
LEASE_SECONDS = 5

# How many of each in 48. Those that stop all scheduling for seconds are the rarest.
WEIGHTS = {"kill_cellshare": 5, "kill_cellshare_amid_a_gang": 2, "pause_cellshare": 4,
           "pause_pair_past_its_lease": 1, "kill_kube_scheduler": 1, "stop_kube_scheduler": 2,
           "restart_api_server": 1, "restart_prometheus": 2, "drop_watches": 6, "freeze_watches": 3,
           "lose_bind_replies": 6, "delay_a_binding": 2, "edit_config": 4, "break_config": 1,
           "cordon_nodes": 4, "delete_a_node": 4}


def gpu_node(name):
    return offering(node(name, GPUS_PER_NODE))


def cell_file(policy="fragmentation", rack=4, quota=QUOTAS[LIMITED]):
    racks = [NODE_NAMES[first:first + rack] for first in range(0, len(NODE_NAMES), rack)]
    teams = {space: {"parent": "owners", "namespaces": [space], "guarantee": {"gpu": gpus}}
             for space, gpus in GUARANTEES.items()} | {"owners": {"weight": 2}}
    teams[WEIGHED]["limit"] = {"gpu": QUOTAS[WEIGHED][0] / 1000}
    return json.dumps({
        "cellTypes": {"SERVER": {"childCellType": "Tesla T4", "childCellNumber": GPUS_PER_NODE,
                                 "isNodeLevel": True},
                      "RACK": {"childCellType": "SERVER", "childCellNumber": rack}},
        "cells": [{"cellType": "RACK", "cellId": f"rack-{number}",
                   "cellChildren": [{"cellId": name} for name in names]}
                  for number, names in enumerate(racks)],
        "scheduler": {"policy": policy, "gangTimeout": "2s",
                      # A pod that fits may rightly wait behind a reservation.
                      "queue": {"reserveAfter": "1h", "gateAfter": 30},
                      "quotas": {LIMITED: {"gpu": quota[0] / 1000, "memory": quota[1]}},
                      "minRuntime": "1s", "teams": teams}})


def schedule(seed, count):
    """Pairs of a fault and whether it hits the leader. Every kind does so before any repeats."""
    dice = random.Random(f"schedule {seed}")
    plan = [(kind, True) for kind in dice.sample(list(WEIGHTS), len(WEIGHTS))]
    while len(plan) < count:
        deck = dice.sample(list(WEIGHTS), sum(WEIGHTS.values()), counts=WEIGHTS.values())
        plan += [(kind, dice.random() < 0.8) for kind in deck]
    return plan[:count]


class Faults:
    """Use it from the main thread, whose children outlive the test.

    Only a fault that can cost a preemptor its room is told to the checker, as an excuse.
    """

    def __init__(self, replicas, history, load, seed):
        self.injected = Counter()
        self.struck = Counter()  # those that lie in wait for a Binding, when they met one
        self._replicas, self._cluster = replicas, replicas.cluster
        self._history, self._load = history, load
        self._dice = random.Random(f"faults {seed}")
        self._leader = None
        self._endings = {}
        self._excuses = {}  # to the endings after which they are over
        self._delayed = []
        self._armed = Counter()
        self._gang_bindings = 0
        self._lock = threading.Lock()
        for replica in replicas.all:
            replica.proxy.rule = lambda request, replica=replica: self._rule(replica, request)

    def inject(self, kind, at_leader):
        leader = self._replicas.holder() or self._replicas.all[0]
        self._leader = leader
        getattr(self, kind)(leader if at_leader else self._replicas.other(leader))
        self.injected[kind] += 1

    def end_those_due(self):
        for ending, due in list(self._endings.items()):
            if due <= time.monotonic():
                del self._endings[ending]
                ending()
                for fault in self._excuses.pop(ending, []):
                    fault.end(self._history.newest())

    def end_all(self):
        with self._lock:
            self._armed.clear()
        self._endings = dict.fromkeys(self._endings, 0)
        self.end_those_due()
        for delay in self._delayed:
            delay.released.set()
        self._replicas.config_file.write_text(cell_file())

    def kill_cellshare(self, replica):
        with self._excusing("cellshare was killed", replica, loses_events=True):
            replica.cellshare.kill()

    def kill_cellshare_amid_a_gang(self, _):
        self._arm("crashes amid a gang", 1)

    def pause_cellshare(self, replica):
        self._excuse_until(replica.cellshare.resume, "cellshare was paused", replica)
        replica.cellshare.pause()
        self._after(self._dice.uniform(0.2, 1.2), replica.cellshare.resume)

    def pause_pair_past_its_lease(self, replica):
        self._excuse_until(replica.scheduler.resume, "the leader was paused", replica)
        for half in replica.halves:
            half.pause()
            self._after(LEASE_SECONDS + 3, half.resume)

    def kill_kube_scheduler(self, replica):
        with self._excusing("kube-scheduler ended", replica):
            replica.scheduler.kill()

    def stop_kube_scheduler(self, replica):
        with self._excusing("kube-scheduler ended", replica):
            replica.scheduler.terminate()

    def restart_api_server(self, _):
        with self._excusing("the API server restarted", loses_events=True):
            self._cluster.apiserver.restart(wait=False)

    def restart_prometheus(self, _):
        self._cluster.prometheus.restart(wait=False)

    def drop_watches(self, replica):
        replica.proxy.drop_watches()

    def freeze_watches(self, replica):
        self._excuse_until(replica.proxy.thaw_watches, "watches were frozen", replica)
        replica.proxy.freeze_watches()
        self._after(self._dice.uniform(0.3, 1.5), replica.proxy.thaw_watches)

    def lose_bind_replies(self, _):
        self._arm("bind replies lost", 3)

    def delay_a_binding(self, _):
        self._arm("Bindings delayed", 1)

    def edit_config(self, _):
        quota = self._dice.choice([QUOTAS[LIMITED], (6000, 100 * GIB)])
        if quota != QUOTAS[LIMITED]:
            # The file is read again every second or so, which no Binding shows.
            self._excuse_until(ending := lambda: None, "its quota was lowered", space=LIMITED)
            self._after(3, ending)
        self._replicas.config_file.write_text(cell_file(
            self._dice.choice(["fragmentation", "binpack", "spread"]),
            self._dice.choice([2, 4, 8]), quota))

    def break_config(self, _):
        self._replicas.config_file.write_text("cells: [")
        self._after(3, lambda: self._replicas.config_file.write_text(cell_file()))

    def cordon_nodes(self, _):
        def cordon(value):
            self._load.send([("PATCH", f"{NODES}/{name}", {"spec": {"unschedulable": value}})
                             for name in names])

        names = self._nodes(3)
        cordon(True)
        self._after(self._dice.uniform(1, 4), lambda: cordon(None))

    def delete_a_node(self, _):
        """It comes back under its name: empty, or with its pods if they were not collected yet."""
        def bring_back():
            if collected:
                self._load.collect(name)
            self._load.send([("POST", NODES, gpu_node(name))])

        [name], collected = self._nodes(1), self._dice.random() < 0.7
        self._load.send([("DELETE", f"{NODES}/{name}", None)])
        self._after(self._dice.uniform(1, 4), bring_back)

    def _nodes(self, count):
        """Those where room is being cleared come first, since a fault there tries the most."""
        with self._history.lock:
            clearing = {pod.reserved[0] for pod in self._history.checker.pods.values()
                        if pod.waits and pod.reserved}
        names = self._dice.sample(NODE_NAMES, len(NODE_NAMES))
        return sorted(names, key=lambda name: name not in clearing)[:count]

    def _excuse(self, kind, replica=None, **scope):
        """As a list, which is empty for a fault at the standby."""
        if replica not in (None, self._leader):
            return []
        revision = self._history.newest()
        with self._history.lock:
            return [self._history.checker.evictions.fault(kind, revision, **scope)]

    def _excuse_until(self, ending, *what, **scope):
        self._excuses.setdefault(ending, []).extend(self._excuse(*what, **scope))

    @contextlib.contextmanager
    def _excusing(self, *what, **scope):
        faults = self._excuse(*what, **scope)
        yield
        for fault in faults:
            fault.end(self._history.newest())

    def _after(self, seconds, ending):
        self._endings[ending] = max(self._endings.get(ending, 0), time.monotonic() + seconds)

    def _arm(self, trap, times):
        with self._lock:
            self._armed[trap] += times

    def _spring(self, trap):
        if not self._armed[trap]:
            return False
        self._armed[trap] -= 1
        self.struck[trap] += 1
        return True

    def _rule(self, replica, request):
        if not request.is_binding:
            return None
        with self._lock:
            if b'"starting"' in request.body and self._armed["crashes amid a gang"]:
                self._gang_bindings += 1
                if self._gang_bindings % 2 == 0 and self._spring("crashes amid a gang"):
                    with self._excusing("cellshare was killed", loses_events=True):
                        replica.cellshare.kill()
                    return LoseRequest()
            elif self._spring("bind replies lost"):
                return LoseReply()
            elif self._spring("Bindings delayed"):
                self._delayed.append(delay := Delay(request))
                threading.Thread(target=self._release, args=[delay], daemon=True).start()
                return delay
        return None

    def _release(self, delay):
        *_, space, _, name, _ = delay.request.path.split("/")
        with self._excusing("its Binding was delayed", pod=f"{space}/{name}"):
            delay.released.wait(2 * LEASE_SECONDS)
            delay.released.set()
