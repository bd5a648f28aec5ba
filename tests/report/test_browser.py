"""The page in headless Chromium, driven over its debugging pipe so that no port is opened."""

import itertools
import json
import os
import select
import shutil
import signal
import subprocess
from contextlib import closing

import numpy as np
import pytest

from bench.report.build import build_report

CHROMIUM = shutil.which("chromium")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="chromium is not on PATH")
FLAGS = (
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update", "--remote-debugging-pipe"),
)


class Browser:
    def __init__(self, profile):
        flags = [*FLAGS, f"--user-data-dir={profile}", *["--no-sandbox"] * (os.geteuid() == 0)]
        # Chromium reads commands from descriptor 3, and answers on 4.
        self._process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null', "sh", CHROMIUM, *flags],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            start_new_session=True,
        )
        self._numbers, self._unread, self._tab = itertools.count(1), b"", {}
        self.events = []

    def close(self):
        with self._process:
            os.killpg(self._process.pid, signal.SIGKILL)

    def open(self, path):
        target = self._call("Target.createTarget", url="about:blank")
        self._tab = self._call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Network", "Runtime", "Log"):
            self._call(f"{domain}.enable")
        self._call("Page.navigate", url=path.as_uri())
        while not self.seen("Page.loadEventFired"):
            self.events.append(self._receive())

    def evaluate(self, expression):
        answer = self._call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def seen(self, *methods):
        return [event["params"] for event in self.events if event.get("method") in methods]

    def _call(self, method, **params):
        request = {"id": next(self._numbers), "method": method, "params": params, **self._tab}
        self._process.stdin.write(json.dumps(request).encode() + b"\0")
        while (message := self._receive()).get("id") != request["id"]:
            self.events.append(message)
        return message["result"]

    def _receive(self):
        while b"\0" not in self._unread:
            assert select.select([self._process.stdout], [], [], 120)[0], "Chromium is silent"
            received = self._process.stdout.read(1 << 16)
            assert received, "Chromium has ended"
            self._unread += received
        message, _, self._unread = self._unread.partition(b"\0")
        return json.loads(message)


def test_the_page_is_offline_free_of_errors_and_sortable(made_up, hostile, tmp_path):
    def change(results):  # 10 sorts after 9 only as a number, and one regressor has no value
        miss = results["miss"] + 5
        return results.assign(miss=miss.where(results["regressor"] != "=1+1", np.nan))

    page = build_report(made_up(**hostile, change=change))
    with closing(Browser(tmp_path / "profile")) as browser:
        browser.open(page)

        def sorted_by_miss():
            browser.evaluate("document.querySelectorAll('th button')[1].click()")
            rows = "[...document.querySelector('tbody').rows]"
            *texts, last = browser.evaluate(f"{rows}.map(row => row.cells[1].textContent)")
            assert last == "–"
            return [round(float(text.split()[0])) for text in texts]

        assert sorted_by_miss() == [6, *range(8, 15)]
        assert sorted_by_miss() == [*range(14, 7, -1), 6]
        widths = browser.evaluate("[...document.images].map(image => image.naturalWidth)")
        assert len(widths) == len(list(page.parent.glob("figures/*.svg")))
        assert min(widths) > 100
        assert hostile["regressors"][0] in browser.evaluate("document.body.innerText")
        assert browser.evaluate("document.documentElement.scrollWidth <= innerWidth")

        complaints = ("Log.entryAdded", "Runtime.consoleAPICalled", "Runtime.exceptionThrown")
        assert browser.seen(*complaints) == []
        urls = [sent["request"]["url"] for sent in browser.seen("Network.requestWillBeSent")]
        assert [url for url in urls if not url.startswith("data:")] == [page.as_uri()]
