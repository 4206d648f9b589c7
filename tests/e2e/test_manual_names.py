"""The manual's links resolve, and it names the flags, keys and metrics that the programs have."""

import re
import subprocess

import pytest

from harness import programs
from harness.agent import agent_program
from harness.programs import ROOT
from tests.e2e.manual import PAGES, blocks, prose, transcript

FLAG = re.compile(r"(?<![\w-])--[a-z][a-z-]*")
# Helm's, dcgm-exporter's, kubelet's and ./dev's.
OTHERS_FLAGS = {"--set", "--set-file", "--set-string", "--reuse-values", "--force-conflicts",
                "--hpc-job-mapping-dir", "--root-dir", "--keep"}
# Where a command's flags are looked up. The reference counts for all.
HOME_PAGES = {"serve": ["prometheus"], "scheduler-config": [], "config": ["config", "inspect"],
              "status": ["inspect", "prometheus"], "explain": ["inspect", "prometheus"],
              "doctor": ["inspect", "prometheus"], "topology": ["topology", "inspect"],
              "simulate": ["simulate", "inspect"], "cellshare-agent": ["agent", "inspect"],
              "report": ["usage", "inspect", "prometheus"], "cellshare": []}


def spans(text):
    return [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", prose(text))]


def anchors(text):
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")
            for title in re.findall(r"^#+ (.*)", prose(text), re.MULTILINE)}


def section(page, title):
    return PAGES[page].split(f"\n## {title}\n")[1].split("\n## ")[0]


def first_column(text):
    return {span for cell in re.findall(r"^\| (.*?) \|", text, re.MULTILINE)
            for span in spans(cell)}


def in_source(pattern, files):
    found = {name for path in ROOT.glob(files) for name in re.findall(pattern, path.read_text())}
    assert found, f"{files} has no {pattern}"
    return found


@pytest.fixture(scope="module")
def flags():
    """By command, such as ("cellshare", "config", "init")."""
    def read(program, *words):
        text = subprocess.run([program, *words[1:], "--help"], text=True, capture_output=True,
                              check=True, timeout=60).stdout
        options, _, commands = text.partition("\nSubcommands:\n")
        yield words, set(re.findall(r"^  (?:-\w,)?(--[a-z-]+)", options, re.MULTILINE))
        for command in re.findall(r"^  ([a-z-]+)", commands, re.MULTILINE):
            yield from read(program, *words, command)

    return dict([*read(programs.cellshare(), "cellshare"),
                 *read(agent_program(), "cellshare-agent")])


@pytest.mark.parametrize("page", PAGES)
def test_each_relative_link_resolves(page):
    def resolves(link):
        path, _, anchor = link.partition("#")
        target = (ROOT / page).parent / path if path else ROOT / page
        return target.exists() and (not anchor or anchor in anchors(target.read_text()))

    links = re.findall(r"\]\((?!https?:)([^)]+)\)", prose(PAGES[page]))
    assert [link for link in links if not resolves(link)] == []


def test_the_readme_lists_each_page():
    listed = re.findall(r"\]\((.*?)\)", section("README.md", "Manual"))
    assert set(PAGES) - set(listed) == {"README.md"}


def test_each_flag_is_documented(flags):
    missing = {}
    for command, offered in flags.items():
        topic = command[1] if command[0] == "cellshare" and command[1:] else command[0]
        text = "".join(PAGES[f"docs/{page}.md"] for page in ["reference", *HOME_PAGES[topic]])
        if absent := offered - set(FLAG.findall(text)):
            missing[command] = absent
    assert "--ui-listen" in flags["cellshare", "serve"]
    assert missing == {}


@pytest.mark.parametrize("page", PAGES)
def test_each_documented_flag_exists(flags, page):
    known = set().union(*flags.values(), OTHERS_FLAGS, in_source(FLAG, "benchmarks/*.py")
                        if page == "docs/benchmarks.md" else ())
    lines = [*spans(PAGES[page]), *(command for command, _ in transcript(page)),
             *"".join(blocks(page, "sh")).replace("\\\n", "").splitlines()]
    unknown = []
    for line in (part.strip() for line in lines for part in re.split(r" \| | && | # ", line)):
        commands = [each for each in flags if tuple(line.split()[:len(each)]) == each]
        if commands or line.startswith("-"):
            allowed = flags[max(commands, key=len)] if commands else known
            unknown += [(line, flag) for flag in FLAG.findall(line) if flag not in allowed]
    assert unknown == []


def test_the_reference_has_each_key_and_the_manual_no_other():
    keys = in_source(r'"sharedgpu/(\w+)"', "annotations/keys.hpp")
    keys |= in_source(r"sharedgpu/(sees[\w-]+)", "deploy/helm/cellshare/files/admission/*")
    listed = first_column(section("docs/reference.md", "Keys"))
    assert {key.removeprefix("sharedgpu/") for key in listed - {"sharedgpu/", "SharedGPU"}} == keys
    assert set(re.findall(r"sharedgpu/([\w-]+)", "".join(PAGES.values()))) <= keys


def test_the_reference_has_each_metric_and_no_other():
    listed = first_column(section("docs/reference.md", "Metrics"))
    assert {name.partition("{")[0] for name in listed} == in_source(
        r'"cellshare_(\w+)"', "scheduler/server/*.cpp")


def test_troubleshooting_has_each_reason_for_a_refusal():
    reasons = section("docs/troubleshooting.md", "A pod is Pending").split("| Other symptom")[0]
    assert first_column(reasons) == in_source(r'\{"(\w+)",', "scheduler/model/reason.cpp")


def test_each_link_that_doctor_checks_is_listed():
    assert first_column(section("docs/inspect.md", "doctor")) == in_source(
        r'exam\.check\("(\w+)"', "scheduler/doctor/doctor.cpp")
