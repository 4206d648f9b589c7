"""`./dev demo --keep`. The demo checks each step that it shows, so this checks what it leaves."""

import re
import subprocess
import sys

from harness import loopback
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

            def typed(line, text=None):
                exports = "\n".join(re.findall(r"^  (export .*)", shown, re.MULTILINE))
                return subprocess.run(["bash", "-c", f"{exports}\n{line}"], input=text, text=True,
                                      stdout=subprocess.PIPE, timeout=60, check=True).stdout

            first = files("README.md")["first.yaml"]
            assert "default/first would go to" in typed("cellshare explain -f -", first)
            assert "Why it would wait" not in typed("cellshare explain -f -", first)
            assert typed("kubectl create -f - -o jsonpath={.spec.schedulerName}",
                         first) == "kubeshare-scheduler"
            status = typed("cellshare status")
            assert "Guarantee" in status and "memory ██████████ 16Gi/16Gi" in status
        finally:
            demo.terminate()
        assert demo.wait(60) == 0
