"""Reads the manual: its pages, their fenced blocks, and the commands shown with their output.

A YAML block that begins with `# NAME` is a file for its page's commands.
"""

import os
import re
import subprocess
import textwrap
from pathlib import Path

import yaml

from harness import programs
from harness.programs import ROOT

PAGES = {str(path.relative_to(ROOT)): path.read_text()
         for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)


def blocks(page, *languages):
    return [textwrap.dedent(body) for language, body in FENCE.findall(PAGES[page])
            if language in languages]


def prose(text):
    return FENCE.sub("", text)


def documents(page):
    return [each for body in blocks(page, "yaml") for each in yaml.safe_load_all(body)]


def files(page):
    """The blocks that begin with a file's name, as a comment."""
    return {named[1]: body for body in blocks(page, "yaml")
            if (named := re.match(r"# (\S+\.ya?ml)\n", body))}


def transcript(page):
    """Each command of the page's console blocks, with what it is shown to print."""
    return [tuple(step.split("\n", 1)) for body in blocks(page, "console")
            for step in re.split(r"^\$ ", body, flags=re.MULTILINE)[1:]]


def tidy(text):
    return "\n".join(line.rstrip() for line in text.strip("\n").splitlines())


class Terminal:
    """In a folder with the page's files. Its only cluster is the one that it is given."""

    def __init__(self, page, folder, kubeconfig):
        self.folder = folder
        (folder / "config").symlink_to(ROOT / "config")
        for name, body in files(page).items():
            (folder / name).write_text(body)
        path = [Path(programs.cellshare()).parent, Path(programs.kubernetes("kubectl")).parent]
        self.environment = {**os.environ, "KUBECONFIG": str(kubeconfig), "HOME": str(folder),
                            "PATH": os.pathsep.join([*map(str, path), os.defpath])}

    def run(self, command):
        return subprocess.run(command, shell=True, cwd=self.folder, env=self.environment, text=True,
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=60).stdout

    def check(self, command, shown):
        """`cat` shows an input, so it makes that file. An ellipsis stands for any text."""
        if command.startswith("cat "):
            (self.folder / command.removeprefix("cat ")).write_text(shown)
        printed = tidy(self.run(command))
        pattern = ".*".join(map(re.escape, tidy(shown).split("…")))
        assert re.fullmatch(pattern, printed, re.DOTALL), f"$ {command}\n{printed}"
