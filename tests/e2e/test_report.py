"""`cellshare report`, on a real Prometheus that is given a made-up day of scrapes."""

import csv
import json
import subprocess
import time
from collections import defaultdict

import pytest

from harness import loopback, programs
from harness.objects import GIB
from harness.prometheus import Prometheus
from harness.proxy import Answer, Proxy
from harness.wait import until
from tests.e2e.commands import command

HOUR, SCRAPE = 3600, 60
T4, MI210 = "Tesla T4", "MI210"
FORMULA = '=cmd,"x"'


class Past:
    """Times are in hours from the start of a history that ends now, 26 hours later."""

    def __init__(self):
        self.zero = int(time.time()) - 26 * HOUR
        self.samples = defaultdict(list)
        self.bookings = []

    def add(self, name, labels, start, end, value):
        """Prometheus itself is down from 14 to 15."""
        listed = ",".join(f"{key}={json.dumps(str(text))}" for key, text in labels.items())
        for second in range(round(start * HOUR) + SCRAPE, round(end * HOUR) + 1, SCRAPE):
            if not 14 * HOUR < second < 15 * HOUR:
                self.samples[f"cellshare_{name}"].append(
                    f"cellshare_{name}{{{listed}}} {value(second / HOUR)} {self.zero + second}\n")

    def stamp(self, hours):
        return f"{self.zero + hours * HOUR:.3f}"

    def pod(self, space, name, start, end, share, use, *, workload=None, node="n1", model=T4,
            memory=GIB, agent=None, idle=False):
        """`use` is None where it cannot be measured, and `agent` lists that one's runs."""
        self.bookings.append((space, model, start, end, share))
        for since, stop in [(start, end)] if agent is None else agent:
            labels = {"namespace": space, "pod": name, "uid": f"{name}-{start}", "node": node,
                      "workload": workload or f"Pod/{name}", "model": model,
                      "since": self.stamp(since)}

            def add(metric, value, **more):
                self.add(f"agent_pod_gpu_{metric}", {**labels, **more}, since, stop, value)

            def counter(rate):
                return lambda now: rate * (now - since) * HOUR

            add("booked_seconds_total", counter(share), gpus=share, gpu_count=1, gpu_request=share,
                gpu_mem=int(share * 16 * GIB), gpu_size=16 * GIB)
            add("measured_seconds_total", counter(0 if use is None else share))
            add("idle_seconds", counter(int(idle)))
            if use is not None:
                add("used_seconds_total", counter(use))
                add("peak_utilization", lambda now: use)
                add("peak_memory_bytes", lambda now: memory)

    def scheduler(self, instance, began, ended, teams):
        run = {"instance": instance, "run": self.stamp(began)}
        self.add("counted_seconds_total", run, began, ended, lambda now: (now - began) * HOUR)
        by_key = defaultdict(list)
        for space, model, start, end, share in self.bookings:
            if end > began:
                by_key[space, model].append((max(start, began), end, share))
        for (space, model), pods in by_key.items():
            since = min(start for start, _, _ in pods)
            labels = {**run, "namespace": space, "team": teams.get(space, space), "model": model,
                      "since": self.stamp(since)}
            self.add("booked_gpu_seconds_total", labels, since, ended, lambda now: sum(
                share * max(0, min(now, end) - start) * HOUR for start, end, share in pods))
            self.add("booked_gpus_at_start", labels, since, ended,
                     lambda now: sum(share for start, _, share in pods if start == began))

    def text(self):
        return "".join(line for lines in self.samples.values() for line in lines) + "# EOF\n"


def history():
    past = Past()
    past.pod("lab", "web-a", 0, 26, 1, 0.2, workload="Deployment/web", memory=2 * GIB,
             agent=[(0, 10), (10, 26)])
    past.pod("lab", "web-b", 20, 22, 1, 0.25, workload="Deployment/web")
    past.pod("dev", "notebook", 22, 26, 0.5, 0, memory=0, idle=True)
    past.pod("dev", "greedy", 2, 4, 0.25, 0.5, memory=6 * GIB)
    past.pod("dev", "heavy", 2, 4, 1, 0.1, memory=15 * GIB)
    past.pod("007", "brief", 12, 12 + 1 / 60, 1, 0.6)  # it has one sample
    past.pod("amd", "shared", 16, 20, 0.5, None, node="n2", model=MI210)
    past.pod("dark", "unwatched", 4, 7, 1, 1, node="n3", agent=[(4, 5)])
    past.add("gpu_booked_share", {"node": "n3"}, 4, 7, lambda now: 1)
    past.add("agent_gpu_healthy", {"node": "n3"}, 4, 5, lambda now: 1)
    # Both replicas run from 3 to 8, and neither for three minutes after 18.
    teams = {"lab": "science", "dev": "science", "amd": FORMULA}
    past.scheduler("east", 0, 8, {**teams, "lab": "earlier"})
    past.scheduler("west", 3, 18, teams)
    past.scheduler("east", 8.5, 17, teams)
    past.scheduler("east", 18.05, 26, teams)
    return past


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory):
    server = Prometheus(tmp_path_factory.mktemp("prometheus"), "", login=("reader", "sesame"))
    (server.folder / "prometheus.yml").write_text("{}")
    (server.folder / "password").write_text("sesame")
    (server.folder / "past").write_text(history().text())
    subprocess.run([programs.system("promtool"), "tsdb", "create-blocks-from", "openmetrics",
                    "--max-block-duration=54h", "past", "data"],
                   cwd=server.folder, check=True, capture_output=True, timeout=120)
    server.start(wait=False)
    server.wait_log("Server is ready")
    until("the history", lambda: server.query("cellshare_counted_seconds_total"))
    yield server
    server.kill()


def run(*arguments, status=0):
    done = subprocess.run([programs.cellshare(), "report", *map(str, arguments)],
                          capture_output=True, text=True, timeout=120, check=False)
    assert done.returncode == status, done.stderr
    return done


@pytest.fixture(scope="module")
def report(prometheus):
    def ask(*arguments, output="json", url=prometheus.url):
        done = run("--prometheus", url, "--prometheus-user", "reader",
                   "--prometheus-password-file", prometheus.folder / "password", "-o", output,
                   *arguments)
        return json.loads(done.stdout) if output == "json" else done

    return ask


def hours(answer, column):
    return {row[column]: (row["bookedHours"], row["unmeasuredHours"], row["usedHours"])
            for row in answer["rows"]}


def near(*figures, scrapes=0):
    return pytest.approx(figures, abs=1e-4 + scrapes * SCRAPE / HOUR)


def test_hours_are_counted_once_across_replicas_restarts_and_gaps(report):
    assert hours(report("--by", "namespace"), "namespace") == {
        "lab": near(28, 0, 5.7), "dev": near(4.5, 0, 1.2), "dark": near(3, 2, 1),
        "amd": near(2, 2, None), "007": near(1 / 60, 0, 0.01)}


def test_each_grouping_has_the_same_total(report):
    answers = {by: report("--by", by) for by in ("team", "model", "pod")}
    for answer in answers.values():
        assert answer["total"]["bookedHours"] == pytest.approx(37.5 + 1 / 60, abs=1e-4)
    assert hours(answers["team"], "team")["science"] == near(32.5, 0, 6.9)
    assert hours(answers["model"], "model")[MI210] == near(2, 2, None)
    by_pod = hours(answers["pod"], "pod")
    assert (by_pod["unwatched"], by_pod[None]) == (near(1, 0, 1), near(2, 2, None))


def test_what_was_counted_before_the_period_is_left_out(report):
    answer = report("--since", "5h", "--by", "pod", "-n", "lab")
    found = hours(answer, "pod")
    assert found.pop(None, (0, 0, None)) == near(0, 0, None)
    assert found == {"web-a": near(5, 0, 1, scrapes=2), "web-b": near(1, 0, 0.25, scrapes=2)}
    assert (answer["missing"], answer["idle"]) == ([], [])


def test_it_says_where_data_is_missing(report):
    before, gap, agent, amd = report()["missing"]
    assert "(28.9d): Prometheus keeps no data that old" in before
    assert "no scrapes for about 5" in gap  # 55 minutes, as Prometheus looks back five
    assert "agent was down" in agent and "n3 for about 2.0h" in agent
    assert "on n2 could not tell the use of amd/shared" in amd


def test_requests_are_suggested_from_the_peak(report):
    found = {each["workload"]: (each["suggestedRequest"], each["suggestedMemoryBytes"],
                                each["freedHours"]) for each in report()["workloads"]}
    assert found["Deployment/web"] == near(0.3, 2.5 * GIB, 28 * 0.7)
    assert found["Pod/greedy"] == near(0.6, 7.25 * GIB, -0.7)
    assert found["Pod/heavy"] == near(0.15, 16 * GIB, 0)  # its memory keeps the GPU from others
    assert found["Pod/notebook"] == (None, None, 2)
    assert found["Pod/shared"] == (None, None, None)


def test_idle_pods_are_listed(report):
    [idle] = report()["idle"]
    assert (idle["pod"], idle["gpus"], idle["idleHours"]) == ("notebook", 0.5, 4)
    assert report("--idle-for", "5h")["idle"] == []


def test_no_pod_is_idle_by_a_partial_answer(report, prometheus, request):
    proxy = Proxy(prometheus.url)
    request.addfinalizer(proxy.stop)
    found = prometheus.query("cellshare_agent_pod_gpu_idle_seconds > 0")
    for warnings, pods in (([], 1), (["a store is down"], 0)):
        answer = Answer(200, {"data": {"resultType": "vector", "result": found},
                              "warnings": warnings})
        proxy.rule = lambda sent: answer if "idle_seconds" in sent.target else None
        assert len(report("--since", "1h", url=proxy.url)["idle"]) == pods


def test_the_table_shows_what_is_not_known_as_such(report):
    lines = [" ".join(line.split()) for line in report(output="table").stdout.splitlines()]
    assert {"science 32.50 0.00 6.90 21%", f"{FORMULA} 2.00 2.00 ? ?", "dev/notebook n1 0.5 4.0h",
            "lab/Deployment/web Tesla T4 1, 16Gi 0.25, 2Gi 0.3, 2.5Gi 19.60",
            "Missing data"} <= set(lines)


def test_csv_keeps_names_as_text(report):
    done = report("--by", "pod", output="csv")
    rows = {row["pod"]: row for row in csv.DictReader(done.stdout.splitlines())}
    assert (rows["shared"]["team"], rows["shared"]["usedHours"]) == (f"'{FORMULA}", "")
    assert rows["brief"]["namespace"] == "'007"
    assert (rows["greedy"]["freedHours"], rows["notebook"]["idleHours"]) == ("-0.7", "4.0")
    assert "amd/shared" in done.stderr


def test_each_failure_names_its_fix(prometheus, cluster):
    assert "--prometheus-user" in run("--prometheus", prometheus.url, status=1).stderr
    closed = f"http://{loopback.HOST}:{loopback.free_port()}"
    assert f"cannot reach Prometheus at {closed}" in run("--prometheus", closed, status=1).stderr
    assert "have it scrape" in run("--prometheus", cluster.prometheus.url, status=1).stderr
    assert "give --prometheus URL" in command(cluster, "report", status=1).stderr
    assert "--since" in run("--since", "soon", status=2).stderr
