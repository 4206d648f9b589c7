"""`cellshare simulate`, run as a user runs it, on small traces."""

import csv
import json
import random
import subprocess
from collections import Counter
from xml.etree import ElementTree

import pytest

from harness import programs

POLICIES = ["fragmentation", "binpack", "spread", "best-fit", "fgd"]

NODES = """\
sn,cpu_milli,memory_mib,gpu,model,gpu_memory_mib
small-a,16000,65536,2,T4,16000
small-b,48000,32768,2,T4,16000
medium,24000,131072,4,V100,32000
large,64000,262144,8,V100,32000
plain,8000,32768,0,,
"""


@pytest.fixture
def simulate(tmp_path):
    chance = random.Random(1)
    rows = ["name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec,gpu_memory_mib,"
            "creation_time,deletion_time"]
    for number in range(40):
        gpus = chance.choice(["0,0", "1,250", "1,300", "1,470", "1,810", "1,1000", "2,1000"])
        created = chance.randrange(100)
        rows.append(f"p{number},{chance.choice([1000, 4000, 9000])},"
                    f"{chance.choice([2048, 24576])},{gpus},{chance.choice(['', '', 'T4'])},"
                    f"{chance.choice(['', '', 12000])},{created},{created + chance.randrange(200)}")
    (tmp_path / "nodes.csv").write_text(NODES)
    (tmp_path / "pods.csv").write_text("\n".join(rows))

    def run(flags="", pods="pods.csv", status=0):
        done = subprocess.run(
            [programs.cellshare(), "simulate", "--nodes", "nodes.csv", "--pods", pods,
             *flags.split()], cwd=tmp_path, capture_output=True, text=True, timeout=60, check=False)
        assert done.returncode == status, done.stderr
        return done

    return run


def rows_of(path):
    return list(csv.DictReader(path.read_text().splitlines()))


class Books:
    """What the placements add up to, worked out from the CSV files alone."""

    def __init__(self):
        self.nodes = {node["sn"]: node for node in csv.DictReader(NODES.splitlines())}
        self.used = Counter()

    def host_fits(self, pod, name):
        return all(self.used[name, column] + int(pod[column]) <= int(self.nodes[name][column])
                   for column in ("cpu_milli", "memory_mib"))

    def gpu_memory(self, pod, name):
        size = int(self.nodes[name]["gpu_memory_mib"])
        return int(pod["gpu_memory_mib"] or size * int(pod["gpu_milli"]) // 1000)

    def usable_gpus(self, pod, name):
        node = self.nodes[name]
        return {gpu for gpu in range(int(node["gpu"]))
                if pod["gpu_spec"] in ("", node["model"])
                and self.used[name, gpu, "share"] + int(pod["gpu_milli"]) <= 1000
                and self.used[name, gpu, "memory"] + self.gpu_memory(pod, name)
                <= int(node["gpu_memory_mib"])}

    def fits_somewhere(self, pod):
        return any(self.host_fits(pod, name)
                   and len(self.usable_gpus(pod, name)) >= int(pod["num_gpu"])
                   for name in self.nodes)

    def add(self, pod, name, gpus):
        assert self.host_fits(pod, name), pod
        assert len(gpus) == int(pod["num_gpu"]) and gpus <= self.usable_gpus(pod, name), pod
        for column in ("cpu_milli", "memory_mib"):
            self.used[name, column] += int(pod[column])
        for gpu in gpus:
            self.used[name, gpu, "share"] += int(pod["gpu_milli"])
            self.used[name, gpu, "memory"] += self.gpu_memory(pod, name)


@pytest.mark.parametrize("seed", [1, 2, 3])
@pytest.mark.parametrize("policy", POLICIES)
def test_nothing_is_overbooked_and_no_pod_that_fits_is_dropped(simulate, tmp_path, policy, seed):
    done = simulate(f"--policy {policy} --load 3 --seed {seed} -o json "
                    "--placements placed.csv --arrivals arrived.csv")
    books, allocated, dropped = Books(), 0, 0
    for pod, row in zip(rows_of(tmp_path / "arrived.csv"), rows_of(tmp_path / "placed.csv"),
                        strict=True):
        assert row["pod"] == pod["name"]
        if row["node"]:
            books.add(pod, row["node"], {int(gpu) for gpu in row["gpus"].split("|") if gpu})
            allocated += int(pod["num_gpu"]) * int(pod["gpu_milli"])
        else:
            assert not books.fits_somewhere(pod), pod
            dropped += 1
    [result] = json.loads(done.stdout)["results"]
    assert result["dropped"] == dropped > 0
    assert result["allocatedPercent"] == pytest.approx(100 * allocated / 16000, abs=0.001)


def test_without_load_pods_come_once_in_file_order(simulate, tmp_path):
    done = simulate("--placements placed.csv")
    assert (tmp_path / "placed.csv").read_text().startswith("pod,node,gpus\n")
    assert [row["pod"] for row in rows_of(tmp_path / "placed.csv")] == [f"p{n}" for n in range(40)]
    assert "5 nodes with 16 GPUs; 40 pods" in done.stdout
    assert "fragmentation: 40 of 40 pods" in done.stderr


def test_the_arrivals_file_replays_the_run(simulate, tmp_path):
    simulate("--load 2.5 --seed 4 --arrivals arrived.csv --placements first.csv")
    simulate("--placements second.csv", pods="arrived.csv")
    assert (tmp_path / "first.csv").read_text() == (tmp_path / "second.csv").read_text()


def test_policies_side_by_side_give_what_they_give_alone(simulate):
    def results(policy):
        return json.loads(simulate(f"--load 1.3 --policy {policy} -o json").stdout)["results"]

    assert results("all") == [results(policy)[0] for policy in POLICIES]
    assert [each["policy"] for each in results("fgd,BestFit")] == ["fgd", "best-fit"]


def test_binpack_and_spread_reach_the_engine(simulate, tmp_path):
    (tmp_path / "two.csv").write_text(
        "name,cpu_milli,memory_mib,num_gpu,gpu_milli\na,1,1,1,100\nb,1,1,1,100\n")
    for policy, gpus_used in (("binpack", 1), ("spread", 2)):
        simulate(f"--policy {policy} --placements placed.csv", pods="two.csv")
        placed = rows_of(tmp_path / "placed.csv")
        assert len({(row["node"], row["gpus"]) for row in placed}) == gpus_used


def test_with_departures_every_pod_gets_its_turn(simulate):
    for result in json.loads(simulate("--departures --policy all -o json").stdout)["results"]:
        assert (result["placed"], result["neverPlaced"]) == (40, 0)
        assert 0 < result["meanWaitSeconds"] < result["maxWaitSeconds"]


@pytest.mark.parametrize("flags, panels", [("--load 1.3", 2), ("--departures", 1)])
def test_the_chart_has_a_line_for_each_policy(simulate, tmp_path, flags, panels):
    simulate(f"{flags} --policy binpack,fgd --svg chart.svg")
    chart = ElementTree.parse(tmp_path / "chart.svg").getroot()
    assert {"binpack", "fgd"} <= set(chart.itertext())
    lines = chart.findall("{*}polyline")
    assert len(lines) == 2 * panels
    for line in lines:
        points = [tuple(map(float, point.split(","))) for point in line.get("points").split()]
        assert len(points) > 1
        assert all(0 < x < int(chart.get("width")) and 0 < y < int(chart.get("height"))
                   for x, y in points)


@pytest.mark.parametrize("flags, words", [
    ("--policy tightest", "write fragmentation, binpack, spread, best-fit, fgd or all"),
    ("--load 130%", "such as 1.3"),
    ("--load 0", "above 0"),
    ("--load 1 --seed x", "whole number"),
    ("--policy all --placements placed.csv", "name one --policy"),
])
def test_wrong_usage(simulate, flags, words):
    assert words in simulate(flags, status=2).stderr


def test_a_bad_row_is_named(simulate, tmp_path):
    (tmp_path / "bad.csv").write_bytes(
        b"\xef\xbb\xbfName;CPU_milli;memory_mib;num_gpu;gpu_milli\r\na;1;1;1;500\r\nb;1;1;1;half")
    done = simulate(pods="bad.csv", status=1)
    assert 'bad.csv, line 3, column gpu_milli: found "half"' in done.stderr
    assert done.stdout == ""


def test_a_config_tries_teams_on_pods_with_namespaces_gangs_and_priorities(simulate, tmp_path):
    (tmp_path / "nodes.csv").write_text("sn,cpu_milli,memory_mib,gpu,model\na,9000,9000,4,T4\n")
    (tmp_path / "pods.csv").write_text("""\
name,cpu_milli,memory_mib,num_gpu,gpu_milli,creation_time,deletion_time,namespace,priority,gang
g0,0,0,1,1000,0,1000,guest,,pair
g1,0,0,1,1000,0,1000,guest,,pair
high,0,0,2,1000,0,1000,guest,5,
back,0,0,1,1000,100,200,lab,,
""")
    (tmp_path / "teams.yaml").write_text(
        "scheduler: {teams: {owner: {namespaces: [lab], guarantee: {gpu: 1}}}}")

    def teams(flags):
        [result] = json.loads(simulate(f"--departures -o json {flags}").stdout)["results"]
        return {each["team"]: (each["maxWaitSeconds"], each["evicted"]) for each in result["teams"]}

    assert teams("") == {"guest": (0, 0), "lab": (900, 0)}
    assert teams("--config teams.yaml --arrivals again.csv") == {"guest": (100, 2),
                                                                 "owner": (200, 0)}
    assert "Evicted" in simulate("--departures --config teams.yaml", pods="again.csv").stdout
    assert "add --departures" in simulate(status=1).stderr
    (tmp_path / "typo.csv").write_text((tmp_path / "pods.csv").read_text().replace("lab", "lab."))
    assert "line 5, column namespace" in simulate("--departures", "typo.csv", 1).stderr
