"""Judges a cluster's history: what is booked, which gangs are whole, and who is left waiting."""

import json
from collections import Counter, defaultdict

from tests.faults.evictions import Evictions
from tests.faults.pods import WHOLE, read_pod


class Books:
    """Thousandths and bytes in use, by UUID and by namespace."""

    def __init__(self, sizes):
        self.sizes = sizes
        self.share, self.memory = Counter(), Counter()
        self.weight = Counter()  # for a quota that states no memory

    def copy(self):
        other = Books(self.sizes)
        other.share, other.memory = self.share.copy(), self.memory.copy()
        other.weight = self.weight.copy()
        return other

    def add(self, space, gpu, share, memory, sign=1):
        for account in (gpu, space):
            self.share[account] += sign * share
            self.memory[account] += sign * memory
        self.weight[space] += sign * max(share, -(-memory * WHOLE // self.sizes[gpu]))

    def book(self, pod, sign):
        for gpu, (share, memory) in pod.takes(self.sizes).items():
            self.add(pod.space, gpu, share, memory, sign)

    def has_room(self, gpu, share=0, memory=0):
        return self.share[gpu] + share <= WHOLE and self.memory[gpu] + memory <= self.sizes[gpu]


class Checker:
    """`violations` grows as history is fed in. `unsettled` is what must end once the faults do."""

    def __init__(self, quotas=None):
        self.quotas = quotas or {}  # namespace to (thousandths of a GPU, bytes or None)
        self.violations = []
        self.pods = {}
        self.gpus = {}  # UUID to node; a deleted node's stay, since its pods may
        self.closed = set()  # nodes that are cordoned or deleted
        self.books = Books({})
        self.members = defaultdict(dict)  # by gang, and then by name
        self.started = set()  # gangs that reached their minimum, and have a member running
        self.evicted = set()  # names, of pods that have gone too
        self.evictions = Evictions()
        self.seen = Counter()

    def see_node(self, revision, name, body):
        """`body` is None for a deletion."""
        self.seen["nodes deleted"] += not body  # it may have been cordoned first
        if body and not body["spec"].get("unschedulable"):
            self.closed.discard(name)
        elif name not in self.closed:
            self.closed.add(name)
            self.seen["nodes cordoned"] += bool(body)
            self.evictions.fault("its node was closed", revision, node=name).end(revision)
        if inventory := body and body["metadata"].get("annotations", {}).get("sharedgpu/gpus"):
            for gpu in json.loads(inventory)["gpus"]:
                self.gpus[gpu["uuid"]], self.books.sizes[gpu["uuid"]] = name, gpu["memoryBytes"]

    def see_pod(self, revision, name, body):
        """`name` is NAMESPACE/NAME, and `body` is None for a deletion."""
        old, new = self.pods.pop(name, None), body and read_pod(name, body)
        if new:
            self.pods[name] = new
            self.seen["pods gated"] += old is None and bool(body["spec"].get("schedulingGates"))
        if old == new:
            return
        if old and old.holds:
            self.books.book(old, -1)
        if new and new.holds:
            self.books.book(new, +1)
            self.violations += [f"revision {revision}, {name}: {text}" for text in self._judge(new)]
        if new:
            self._count(old, new)
        gang = (new or old).gang
        was_started = gang in self.started
        if gang:
            self._see_member(gang, name, new)
        self.evictions.see_pod(revision, old, new, was_started,
                               whole=not gang or self.lacks(gang) <= 0)

    def lacks(self, gang):
        """How many more members its minimum needs."""
        members = self.members[gang].values()
        live = {pod.controller for pod in members if pod.waits or pod.runs} - {None}
        present = sum(pod.runs or (pod.ended == "Succeeded" and pod.controller in live)
                      for pod in members)
        return max((pod.minimum for pod in members if not pod.ended), default=1) - present

    def partly_bound(self, gang):
        return gang not in self.started and any(pod.runs for pod in self.members[gang].values())

    def unsettled(self, ledgers):
        """`ledgers` maps each replica to the thousandths that it has booked, by UUID."""
        found = [f"gang {gang} is partly bound" for gang in self.members if self.partly_bound(gang)]
        found += [f"{replica} books {ledger.get(gpu)} on {gpu}, and its pods {booked}"
                  for replica, ledger in ledgers.items() for gpu in self.gpus
                  if ledger.get(gpu) != (booked := self.books.share[gpu])]
        gangs = defaultdict(list)
        for name, pod in self.pods.items():
            if pod.waits and pod.gang and self.lacks(pod.gang) > 1:
                gangs[pod.gang].append(pod)
            elif pod.waits and self._fit([pod], self.books.copy()):
                found.append(f"{name} fits and waits")
            elif pod.waits and self._could_preempt(pod):
                found.append(f"{name} could preempt and waits")
        for gang, members in gangs.items():
            members.sort(key=lambda pod: -sum(each.count * each.share for each in pod.demands))
            needed = self.lacks(gang)
            if len(members) >= needed and self._fit(members[:needed], self.books.copy()):
                found.append(f"gang {gang} fits and waits")
        return found

    def _count(self, old, new):
        self.seen["pods created"] += old is None
        if new.evicted:
            self.evicted.add(new.name)
        if new.node and not (old and old.node):
            self.seen["pods bound"] += 1
            self.seen["bound with several demands"] += len(new.demands) > 1
            self.seen["bound in the vendor's form"] += any(each.vendors for each in new.demands)
            self.seen["bound to parts of several GPUs"] += any(
                each.count > 1 and each.share < WHOLE for each in new.demands)
        if new.gang and new.ended and not (old and old.ended):
            self.seen[f"members {new.ended.lower()}"] += 1

    def _see_member(self, gang, name, pod):
        members = self.members[gang]
        members.pop(name, None)
        if pod:
            members[name] = pod
        if not any(each.runs for each in members.values()):
            self.started.discard(gang)
        elif gang not in self.started and self.lacks(gang) <= 0:
            self.started.add(gang)
            self.seen["gangs started"] += 1

    def _over_quota(self, space, books):
        if space not in self.quotas:
            return False
        share, memory = self.quotas[space]
        if memory is None:
            return books.weight[space] > share
        return books.share[space] > share or books.memory[space] > memory

    def _judge(self, pod):
        books = self.books
        for demand in pod.demands:
            own = {gpu for gpu in demand.gpus if self.gpus.get(gpu) == pod.node}
            if not len(own) == len(demand.gpus) == demand.count:
                yield f"asked for {demand.count} GPUs of {pod.node} and has {list(demand.gpus)}"
        for gpu in pod.takes(books.sizes):
            if not books.has_room(gpu):
                yield f"{gpu} is overbooked: {books.share[gpu]} milli, {books.memory[gpu]} bytes"
        if self._over_quota(pod.space, books):
            yield (f"quota passed: {books.share[pod.space]} milli, {books.memory[pod.space]} bytes,"
                   f" weighing {books.weight[pod.space]}")

    def _could_preempt(self, pod):
        """Only the plain case: lone victims, and no quota to win back."""
        if not pod.may_preempt or pod.space in self.quotas:
            return False
        books = self.books.copy()
        for other in self.pods.values():
            if other.holds and not other.gang and other.priority < pod.priority:
                books.book(other, -1)
        return self._fit([pod], books)

    def _fit(self, pods, books):
        """First fit, with a pod's demands on different GPUs. It may miss a packing, but never
        claims a false one.
        """
        nodes = defaultdict(list)
        for gpu, node in self.gpus.items():
            if node not in self.closed:
                nodes[node].append(gpu)
        for pod in pods:
            plans = (self._plan(pod, gpus, books) for gpus in nodes.values())
            plan = next((plan for plan in plans if plan is not None), None)
            if plan is None:
                return False
            for gpu, demand in plan.items():
                books.add(pod.space, gpu, demand.share, demand.bytes_of(books.sizes[gpu]))
        return not self._over_quota(pods[0].space, books)

    @staticmethod
    def _plan(pod, gpus, books):
        plan = {}
        for demand in pod.demands:
            room = [gpu for gpu in gpus if gpu not in plan
                    and books.has_room(gpu, demand.share, demand.bytes_of(books.sizes[gpu]))]
            if len(room) < demand.count:
                return None
            plan.update(dict.fromkeys(room[:demand.count], demand))
        return plan
