"""The manual's links resolve, and it names the flags, keys and metrics that the programs have."""

import json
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
REFERENCE = "docs/reference.md"
MOST_WORDS = 18_000


def spans(text):
    return [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", prose(text))]


def anchors(text):
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")
            for title in re.findall(r"^#+ (.*)", prose(text), re.MULTILINE)}


def section(page, title, level="##"):
    return re.split(f"\n(?:##|{level}) ", PAGES[page].split(f"\n{level} {title}\n")[1])[0]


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


@pytest.mark.parametrize("page", [*PAGES, "CHANGELOG.md"])
def test_each_relative_link_resolves(page):
    def resolves(link):
        path, _, anchor = link.partition("#")
        target = (ROOT / page).parent / path if path else ROOT / page
        return target.exists() and (not anchor or anchor in anchors(target.read_text()))

    links = re.findall(r"\]\((?!https?:)([^)]+)\)", prose((ROOT / page).read_text()))
    assert [link for link in links if not resolves(link)] == []


def test_each_page_that_the_programs_and_the_chart_name_exists():
    named = set().union(*(in_source(r"docs/\w+\.md", files) for files in (
        "scheduler/**/*.cpp", "deploy/**/*.y*ml", "deploy/**/NOTES.txt", "hardware_kit/*.py")))
    assert named <= set(PAGES)


def test_the_manual_stays_short():
    assert sum(len(PAGES[page].split()) for page in PAGES if page != "README.md") <= MOST_WORDS


def test_the_readme_lists_each_page():
    listed = re.findall(r"\]\((.*?)\)", section("README.md", "Manual"))
    assert set(PAGES) - set(listed) == {"README.md"}


def documented_flags(command):
    """The reference's common flags, and those in the command's own section or row."""
    text = PAGES[REFERENCE].split("\n## Commands\n")[1].split("\n### Each command")[0]
    name = " ".join(command[1:]) if command[0] == "cellshare" else command[0]
    if f"\n### {name}\n" in PAGES[REFERENCE]:
        text += section(REFERENCE, name, "###")
    for row, own in re.findall(r"^\| `(.*?)` \|(.*)",
                               section(REFERENCE, "Each command's own flags", "###"), re.MULTILINE):
        text += own if f"{name} ".startswith(f"{row} ") else ""
    return set(FLAG.findall(text))


def test_each_flag_is_documented(flags):
    missing = {command: absent for command, offered in flags.items()
               if (absent := offered - documented_flags(command))}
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
    listed = first_column(section(REFERENCE, "Keys"))
    assert {key.removeprefix("sharedgpu/") for key in listed - {"sharedgpu/", "SharedGPU"}} == keys
    assert set(re.findall(r"sharedgpu/([\w-]+)", "".join(PAGES.values()))) <= keys


def test_the_reference_has_each_metric_and_no_other():
    listed = first_column(section(REFERENCE, "Metrics"))
    assert {name.partition("{")[0] for name in listed} == in_source(
        r'"cellshare_(\w+)"', "scheduler/server/*.cpp")


def test_the_reference_has_each_setting_and_no_other():
    schema = json.loads((ROOT / "config/schema.json").read_text())
    settings = set()
    for name, rule in schema["properties"]["scheduler"]["properties"].items():
        if "$ref" in rule:
            rule = schema["definitions"][rule["$ref"].rpartition("/")[2]]
        settings |= {f"{name}.{inner}" for inner in rule.get("properties", ())} or {name}
    listed = first_column(section(REFERENCE, "Settings"))
    assert listed == settings


def test_each_reason_for_a_refusal_is_listed():
    reasons = section("docs/waiting.md", "Reasons")
    assert first_column(reasons) == set().union(
        in_source(r'\{"(\w+)",', "scheduler/model/reason.cpp"),
        in_source(r'\{"(\w+)",', "scheduler/report/causes.cpp"),
        in_source(r'k\w+ = "(\w+)"', "scheduler/report/causes.hpp"),
        in_source(r'diagnosis = \{"(\w+)"', "scheduler/inspect/explain.cpp"))


def test_each_link_that_doctor_checks_is_listed():
    assert first_column(section("docs/install.md", "Checking the installation")) == in_source(
        r'exam\.check\("(\w+)"', "scheduler/doctor/doctor.cpp")
