"""Judges "evicted only for a pod that then started, unless a fault intervened".

A victim's event names the preemptor. The preemptor must then start on the strength of those
evictions: before it evicts for other room, before it is deleted, and before the history ends. An
excuse counts only while the room was recorded as its own. Nothing here uses a clock.
"""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from math import inf

from tests.faults.jobs import GUARANTEES, LIMITED, WEIGHED
from tests.faults.pods import Pod

UID = re.compile(r"pod ([0-9a-f-]+)")


def may_evict(pod, victim):
    reclaims = pod.space in GUARANTEES and pod.space != victim.space
    return pod.may_preempt and pod.priority + reclaims > victim.priority


@dataclass
class Fault:
    """It lasts until a pod that was created after its end is bound, which shows that all works."""

    kind: str
    first: int
    node: str | None  # if it touches only room on this node
    space: str | None  # or only pods of this namespace
    pod: str | None  # or only this pod and its gang
    loses_events: bool
    ended: float = inf
    last: float = inf

    def end(self, revision):
        self.ended = revision

    def overlaps(self, first, last):
        return self.first <= last and first <= self.last


@dataclass
class Room:
    """One value of a pod's `reserved`, and the revisions for which it stood."""

    node: str
    gpus: set[str]
    first: int
    last: float = inf


@dataclass
class Life:
    """A pod, and the revisions at which things happened to it."""

    pod: Pod
    created: int
    bound: float = inf
    evicted: float = inf
    left: float = inf  # it ended, or its deletion began
    gang_had_started: bool = False  # when it was evicted
    rooms: list[Room] = field(default_factory=list)


@dataclass
class Preemption:
    preemptor: Life
    room: Room
    victims: list[Life] = field(default_factory=list)


class Evictions:
    def __init__(self):
        self._lives = {}  # by UID
        self._gangs = defaultdict(list)  # their members' lives
        self._whole = defaultdict(list)  # by gang: the revisions at which it had its minimum
        self._told = {}  # a victim's UID to its preemptor's
        self._arrivals = []  # of those events: the revision, and the victim's UID
        self._faults, self._lasting = [], []

    def fault(self, kind, revision, *, node=None, space=None, pod=None, loses_events=False):
        self._faults.append(fault := Fault(kind, revision, node, space, pod, loses_events))
        self._lasting.append(fault)
        return fault

    def see_event(self, revision, body):
        if body.get("reason") in ("Preempted", "Reclaimed"):
            victim = body["involvedObject"]["uid"]
            self._told[victim] = UID.search(body["message"])[1]
            self._arrivals.append((revision, victim))

    def see_pod(self, revision, old, new, gang_had_started, whole):
        pod = new or old
        if pod.uid not in self._lives:
            self._lives[pod.uid] = Life(pod, revision)
            if pod.gang:
                self._gangs[pod.gang].append(self._lives[pod.uid])
        life = self._lives[pod.uid]
        life.pod = pod
        if pod.node and life.bound == inf:
            life.bound = revision
            for fault in [each for each in self._lasting if each.ended < life.created]:
                fault.last = revision
                self._lasting.remove(fault)
        if pod.evicted and life.evicted == inf:
            life.evicted, life.gang_had_started = revision, gang_had_started
        if not new or new.ended or new.terminating:
            life.left = min(life.left, revision)
        if pod.gang and whole:
            self._whole[pod.gang].append(revision)
        before, after = (each.reserved if each and each.waits else () for each in (old, new))
        if before and before != after:
            life.rooms[-1].last = revision
        if after and before != after:
            life.rooms.append(Room(after[0], set(after[1:]), revision))

    def judge(self):
        """The violations, and a count of each outcome. For a cluster that has come to rest."""
        violations, counts, preemptions = [], Counter(), {}
        for victim in sorted(self._lives.values(), key=lambda life: life.evicted):
            if victim.evicted == inf:
                break
            counts["pods evicted"] += 1
            said = f"revision {victim.evicted}, {victim.pod.name}: evicted"
            preemptor = self._lives.get(self._told.get(victim.pod.uid))
            # An eviction whose reply was lost may be made again, and only the second has an event.
            if preemptor and self._came_later(preemptor, victim) and self._why_untold(victim):
                preemptor = None
            if not preemptor:
                if why := self._why_untold(victim):
                    counts[why] += 1
                else:
                    violations.append(f"{said} for nobody")
                continue
            pod = preemptor.pod
            rooms = [room for room in preemptor.rooms if room.first < victim.evicted]
            if not may_evict(pod, victim.pod):
                violations.append(f"{said} for {pod.name}, which may not preempt it")
            elif not rooms:
                violations.append(f"{said} for {pod.name}, with no room recorded")
            else:
                counts["pods reclaimed"] += pod.priority == victim.pod.priority
                key = pod.uid, rooms[-1].first
                preemptions.setdefault(key, Preemption(preemptor, rooms[-1])).victims.append(victim)
        for each in preemptions.values():
            counts["preemptions"] += 1
            failure, excuse = self._outcome(each, preemptions.values())
            if failure and not excuse:
                violations.append(
                    f"revision {each.victims[0].evicted}, {each.victims[0].pod.name}: evicted in"
                    f" vain for {each.preemptor.pod.name}, which {failure}")
            else:
                counts[f"excused: {excuse}" if failure else "preemptors started"] += 1
        return violations, +counts

    @staticmethod
    def _came_later(preemptor, victim):
        return preemptor.rooms and preemptor.rooms[0].first > victim.evicted

    def _why_untold(self, victim):
        at, gang = victim.evicted, victim.pod.gang
        if gang and not victim.gang_had_started:
            return "evicted from a gang that was not whole"
        if any(mate.pod.uid in self._told and victim.bound < mate.evicted < at
               for mate in self._gangs[gang]):
            return "evicted with a preempted gang"
        # Events go out once and in order, so a later victim's shows that this one's turn is past.
        # A pod that was deleted just before its eviction gets an event too, which shows nothing.
        due = next((revision for revision, uid in self._arrivals
                    if at < self._lives[uid].evicted < inf), inf)
        if any(each.loses_events and each.overlaps(at, due) for each in self._faults) and any(
                may_evict(life.pod, victim.pod) and room.first < at < room.last
                for life in self._lives.values() for room in life.rooms):
            return "evicted, and a fault lost the event"
        return None

    def _start(self, life, after):
        """Of the pod, or of its gang by any of its members."""
        if not life.pod.gang:
            return life.bound
        bound = min((mate.bound for mate in self._gangs[life.pod.gang]
                     if mate.bound > after or mate is life), default=inf)
        whole = next((at for at in self._whole[life.pod.gang] if at >= bound), inf)
        return whole if bound <= life.left else inf

    def _outcome(self, preemption, preemptions):
        """What went wrong, if anything did, and its excuse, if it has one."""
        life, room = preemption.preemptor, preemption.room
        start = self._start(life, room.first)
        # A gang's further members each preempt for themselves, and keep their room meanwhile.
        again = any(room.last <= other.room.first < start for other in preemptions
                    if other.preemptor is life or (
                        life.pod.gang and other.preemptor.pod.gang == life.pod.gang))
        if start == inf and life.left < inf:
            # The load spares a waiting pod for its class, but cannot tell that one will reclaim.
            if life.pod.space in GUARANTEES and not life.pod.priority:
                withdrawn = min(mate.left for mate in self._gangs[life.pod.gang] or [life]
                                if mate.left > room.first)
                return "never started", ("it was withdrawn" if withdrawn <= room.last
                                         else self._excuse(life, room))
            # It withdraws only such other preemptors as can never run, so no fault explains this.
            return "never started", None
        if start < inf and not again:
            return None, None
        return "evicted again" if again else "still waits", self._excuse(life, room)

    def _excuse(self, life, room):
        pod = life.pod
        if room.last == inf:  # it still has the room
            return None
        mates = self._gangs[pod.gang] or [life]
        rooms = [each for mate in mates for each in mate.rooms
                 if each.first <= room.last and room.first <= each.last]
        for fault in self._faults:
            if (fault.overlaps(room.first, room.last) and fault.space in (None, pod.space)
                    and fault.node in (None, *(each.node for each in rooms))
                    and fault.pod in (None, *(mate.pod.name for mate in mates))):
                return fault.kind
        if any(room.first < mate.left <= room.last and mate.pod.node for mate in mates):
            return "its gang lost a member"
        for other in self._lives.values():
            rival = other.pod
            if (rival.priority <= pod.priority or not rival.may_preempt
                    or other.created > room.last or other.bound <= room.first):
                continue
            taken = {gpu for demand in rival.demands for gpu in demand.gpus}.union(
                *(each.gpus for each in other.rooms if each.last > room.first))
            if any(taken & each.gpus for each in rooms):
                return "a higher priority took the room"
            took = min([other.bound, *(each.first for each in other.rooms)])
            if (rival.space == pod.space and pod.space in (LIMITED, WEIGHED)
                    and took < self._start(life, room.first)):
                return "a higher priority took the quota"
        return None
