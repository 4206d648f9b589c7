"""`./dev demo --keep`. The demo checks each step that it shows, so this checks what it leaves."""

import re
import subprocess
import sys

from harness import loopback, programs
from harness.programs import ROOT
from tests.e2e.manual import files


def test_the_kept_cluster_has_the_page_and_the_webhook():
    with subprocess.Popen([sys.executable, "-m", "harness.demo", "--keep"], cwd=ROOT, text=True,
                          stdout=subprocess.PIPE) as demo:
        try:
            shown = ""
            while "The page: " not in shown and (line := demo.stdout.readline()):
                shown += line
            assert re.findall(r"^(\d)\. ", shown, re.MULTILINE) == list("123456"), shown
            page = re.search(r"^The page: (\S+)", shown, re.MULTILINE)[1]
            with loopback.session() as browser:
                answer = browser.get(f"{page}/api/v1/cluster", timeout=30).json()
            assert answer["summary"]["nodes"] == 4

            kubeconfig = re.search(r"KUBECONFIG=(\S+)", shown)[1]
            created = subprocess.run(
                [programs.kubernetes("kubectl"), "--kubeconfig", kubeconfig, "create", "-f", "-",
                 "-o", "jsonpath={.spec.schedulerName}"], input=files("README.md")["first.yaml"],
                text=True, capture_output=True, timeout=60)
            assert created.stdout == "kubeshare-scheduler", created.stderr
        finally:
            demo.terminate()
        assert demo.wait(60) == 0
