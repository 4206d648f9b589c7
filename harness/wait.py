"""Waiting for a condition, with a deadline and a message that says what never happened."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

# Generous, because it is only ever spent on a failure.
PATIENCE = 30.0


class ClusterError(Exception):
    """The local cluster could not do what was asked of it."""


def until(what: str, probe: Callable[[], T | None], timeout: float = PATIENCE,
          detail: Callable[[], object] | None = None) -> T:
    """Returns the probe's first true result. `detail` adds the last state to a failure."""
    deadline = time.monotonic() + timeout
    pause = 0.005
    while not (result := probe()):
        if time.monotonic() > deadline:
            last = f"; last seen: {detail()}" if detail else ""
            raise ClusterError(f"waited {timeout:g} s for {what}{last}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.1)
    return result
