"""The faults. Each is brief and ends by itself, so that it overlaps the load and the next one."""

import json
import random
import threading
import time
from collections import Counter

from harness.objects import GIB
from harness.proxy import Delay, LoseReply, LoseRequest
from tests.faults.load import LIMITED

NODE_NAMES = [f"node-{number}" for number in range(24)]
GPUS_PER_NODE = 4
QUOTA = (10_500, 160 * GIB)
# Shorter than the shipped one, for more changes of leader in the same time.
LEASE_SECONDS = 5

# How many of each in 40. Those that stop all scheduling for seconds are the rarest.
WEIGHTS = {"kill_cellshare": 5, "kill_cellshare_amid_a_gang": 2, "pause_cellshare": 4,
           "pause_pair_past_its_lease": 1, "kill_kube_scheduler": 1, "stop_kube_scheduler": 2,
           "restart_api_server": 1, "restart_prometheus": 2, "drop_watches": 6, "freeze_watches": 3,
           "lose_bind_replies": 6, "delay_a_binding": 2, "edit_config": 4, "break_config": 1}


def cell_file(policy="fragmentation", rack=4, quota=QUOTA):
    racks = [NODE_NAMES[first:first + rack] for first in range(0, len(NODE_NAMES), rack)]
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
                      "quotas": {LIMITED: {"gpu": quota[0] / 1000, "memory": quota[1]}}}})


def schedule(seed, count):
    """Pairs of a fault and whether it hits the leader. Every kind does so before any repeats."""
    dice = random.Random(f"schedule {seed}")
    plan = [(kind, True) for kind in dice.sample(list(WEIGHTS), len(WEIGHTS))]
    while len(plan) < count:
        deck = dice.sample(list(WEIGHTS), sum(WEIGHTS.values()), counts=WEIGHTS.values())
        plan += [(kind, dice.random() < 0.8) for kind in deck]
    return plan[:count]


class Faults:
    """Use it from the main thread, whose children outlive the test."""

    def __init__(self, replicas, seed):
        self.injected = Counter()
        self.struck = Counter()  # those that lie in wait for a Binding, when they met one
        self._replicas, self._cluster = replicas, replicas.cluster
        self._dice = random.Random(f"faults {seed}")
        self._endings = {}
        self._delayed = []
        self._armed = Counter()
        self._gang_bindings = 0
        self._lock = threading.Lock()
        for replica in replicas.all:
            replica.proxy.rule = lambda request, replica=replica: self._rule(replica, request)

    def inject(self, kind, at_leader):
        leader = self._replicas.holder() or self._replicas.all[0]
        getattr(self, kind)(leader if at_leader else self._replicas.other(leader))
        self.injected[kind] += 1

    def end_those_due(self):
        for ending, due in list(self._endings.items()):
            if due <= time.monotonic():
                del self._endings[ending]
                ending()

    def end_all(self):
        with self._lock:
            self._armed.clear()
        self._endings = dict.fromkeys(self._endings, 0)
        self.end_those_due()
        for delay in self._delayed:
            delay.released.set()
        self._replicas.config_file.write_text(cell_file())

    def kill_cellshare(self, replica):
        replica.cellshare.kill()

    def kill_cellshare_amid_a_gang(self, _):
        self._arm("crashes amid a gang", 1)

    def pause_cellshare(self, replica):
        replica.cellshare.pause()
        self._after(self._dice.uniform(0.2, 1.2), replica.cellshare.resume)

    def pause_pair_past_its_lease(self, replica):
        for half in replica.halves:
            half.pause()
            self._after(LEASE_SECONDS + 3, half.resume)

    def kill_kube_scheduler(self, replica):
        replica.scheduler.kill()

    def stop_kube_scheduler(self, replica):
        replica.scheduler.terminate()

    def restart_api_server(self, _):
        self._cluster.apiserver.restart(wait=False)

    def restart_prometheus(self, _):
        self._cluster.prometheus.restart(wait=False)

    def drop_watches(self, replica):
        replica.proxy.drop_watches()

    def freeze_watches(self, replica):
        replica.proxy.freeze_watches()
        self._after(self._dice.uniform(0.3, 1.5), replica.proxy.thaw_watches)

    def lose_bind_replies(self, _):
        self._arm("bind replies lost", 3)

    def delay_a_binding(self, _):
        self._arm("Bindings delayed", 1)

    def edit_config(self, _):
        quota = self._dice.choice([QUOTA, (6000, 100 * GIB)])
        self._replicas.config_file.write_text(cell_file(
            self._dice.choice(["fragmentation", "binpack", "spread"]),
            self._dice.choice([2, 4, 8]), quota))

    def break_config(self, _):
        self._replicas.config_file.write_text("cells: [")
        self._after(3, lambda: self._replicas.config_file.write_text(cell_file()))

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
                    replica.cellshare.kill()
                    return LoseRequest()
            elif self._spring("bind replies lost"):
                return LoseReply()
            elif self._spring("Bindings delayed"):
                self._delayed.append(delay := Delay(request))
                timer = threading.Timer(2 * LEASE_SECONDS, delay.released.set)
                timer.daemon = True
                timer.start()
                return delay
        return None
