"""A child process that can be started, killed, paused and started again on the same ports."""

import os
import signal
import subprocess
from abc import ABC, abstractmethod
from pathlib import Path

from . import programs
from .wait import ClusterError, until


class Service(ABC):
    """`flags` and `environment` are added to the command, and may be changed between starts."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.name = folder.name
        self.folder = folder
        self.log_file = folder / "log"
        self.flags: list[str] = []
        self.environment: dict[str, str] = {}
        self._process: subprocess.Popen[bytes] | None = None

    @abstractmethod
    def command(self) -> list[str]:
        """The program and its arguments; writes any file that they name."""

    @abstractmethod
    def ready(self) -> bool:
        """Whether the service does its job at this moment."""

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    @property
    def pid(self) -> int:
        return self._started().pid

    def start(self, wait: bool = True) -> None:
        """Call it from the main thread: the child is killed when the thread that made it ends."""
        if self.running:
            raise ClusterError(f"{self.name} is already running")
        with self.log_file.open("ab") as log:
            # In a session of its own, Ctrl-C reaches only us, and we stop things in order.
            self._process = subprocess.Popen(
                [programs.system("setpriv"), "--pdeathsig=KILL", *self.command(), *self.flags],
                stdin=subprocess.DEVNULL, stdout=log, stderr=log, cwd=self.folder,
                env={**os.environ, **self.environment}, start_new_session=True)
        if wait:
            self.wait_ready()

    def wait_ready(self, timeout: float = 120) -> None:
        def probe() -> bool:
            if not self.running:
                raise ClusterError(
                    f"{self.name} exited with {self._started().returncode}:\n{self.log_tail()}")
            return self.ready()

        until(f"{self.name} to be ready", probe, timeout, self.log_tail)

    def wait_exit(self, timeout: float = 30) -> int:
        return self._started().wait(timeout)

    def terminate(self) -> None:
        self._started().terminate()

    def stop(self, timeout: float = 30) -> int:
        """Asks with SIGTERM, and returns the exit status: -9 if it had to be killed."""
        self.terminate()
        self.resume()
        try:
            return self.wait_exit(timeout)
        except subprocess.TimeoutExpired:
            self.kill()
            return self.wait_exit()

    def kill(self) -> None:
        if self._process is not None:
            self._process.kill()
            self._process.wait()

    def restart(self, wait: bool = True) -> None:
        """As after a crash."""
        self.kill()
        self.start(wait)

    def pause(self) -> None:
        self._started().send_signal(signal.SIGSTOP)

    def resume(self) -> None:
        self._started().send_signal(signal.SIGCONT)

    def log(self) -> str:
        return self.log_file.read_text(errors="replace") if self.log_file.exists() else ""

    def log_tail(self, lines: int = 20) -> str:
        return "\n".join(self.log().splitlines()[-lines:])

    def wait_log(self, *words: str) -> str:
        """The first line of the log that has all the words."""
        def probe() -> str | None:
            lines = self.log().splitlines()
            return next((line for line in lines if all(word in line for word in words)), None)

        return until(f"{self.name} to log {words}", probe, detail=self.log_tail)

    def _started(self) -> "subprocess.Popen[bytes]":
        if self._process is None:
            raise ClusterError(f"{self.name} was never started")
        return self._process
