"""Progress, tables, targets and the exit status."""

import argparse
import signal
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from harness.wait import ClusterError


@dataclass(frozen=True)
class Target:
    name: str
    measured: float
    limit: float
    is_minimum: bool = False

    @property
    def met(self) -> bool:
        return self.measured >= self.limit if self.is_minimum else self.measured <= self.limit


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def progress(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(header, *rows)]
    print()
    for name, *figures in (header, *rows):
        print(name.ljust(widths[0]), *map(str.rjust, figures, widths[1:]), sep="  ", flush=True)


def judge(targets: Sequence[Target]) -> bool:
    """Prints the targets, and tells whether all are met."""
    if targets:
        print_table(["", "measured", "target", "result"], [
            [target.name, f"{target.measured:.2f}",
             f"at {'least' if target.is_minimum else 'most'} {target.limit:g}",
             "met" if target.met else "MISSED"] for target in targets])
    return all(target.met for target in targets)


def exit_status(benchmark: Callable[[], bool]) -> int:
    """Runs it so that a signal unwinds it, which stops its servers and removes their files."""
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    try:
        return 0 if benchmark() else 1
    except (ClusterError, OSError) as error:
        progress(f"The benchmark failed: {error}")
        return 1
    except KeyboardInterrupt:
        return 130
