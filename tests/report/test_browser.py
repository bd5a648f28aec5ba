"""The page in headless Chromium, driven over its debugging pipe so that no port is opened."""

import base64
import itertools
import json
import os
import re
import select
import shutil
import signal
import subprocess
from collections import Counter
from contextlib import closing

import numpy as np
import pytest

from bench.report import build
from bench.report.build import build_report

CHROMIUM = shutil.which("chromium")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="chromium is not on PATH")
FLAGS = (
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update", "--remote-debugging-pipe"),
)
UNFOLD = "document.querySelectorAll('details').forEach(each => each.open = true)"


def one(selector):
    return f"document.querySelector({json.dumps(selector)})"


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

    def emulate(self, width, height, scheme="light"):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": width < 500}
        self._call("Emulation.setDeviceMetricsOverride", **size)
        feature = {"name": "prefers-color-scheme", "value": scheme}
        self._call("Emulation.setEmulatedMedia", features=[feature])

    def download(self, selector, folder):
        self._call("Page.setDownloadBehavior", behavior="allow", downloadPath=str(folder))
        self._call("Runtime.evaluate", expression=f"{one(selector)}.click()", userGesture=True)

    def printed(self):
        """As a PDF on A4."""
        answer = self._call("Page.printToPDF", paperWidth=8.27, paperHeight=11.69)
        return base64.b64decode(answer["data"])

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
            *texts, last = browser.evaluate(
                f"{rows}.map(row => row.cells[1].firstChild.textContent)"
            )
            assert last == "–"
            return [round(float(text.split()[0])) for text in texts]

        assert sorted_by_miss() == [6, *range(8, 15)]
        assert sorted_by_miss() == [*range(14, 7, -1), 6]
        browser.evaluate(UNFOLD)
        widths = browser.evaluate("[...document.images].map(image => image.naturalWidth)")
        assert len(widths) == len(list(page.parent.glob("figures/*.svg")))
        assert min(widths) > 100
        assert hostile["regressors"][0] in browser.evaluate("document.body.innerText")
        assert browser.evaluate("document.documentElement.scrollWidth <= innerWidth")

        complaints = ("Log.entryAdded", "Runtime.consoleAPICalled", "Runtime.exceptionThrown")
        assert browser.seen(*complaints) == []
        urls = [sent["request"]["url"] for sent in browser.seen("Network.requestWillBeSent")]
        assert [url for url in urls if not url.startswith("data:")] == [page.as_uri()]


def test_the_page_alone_on_a_desk_and_on_a_phone_in_the_dark(made_up, project, tmp_path):
    regressors = [f"regressor-{k}" for k in range(8)]
    built = build_report(made_up(regressors=regressors, datasets=tuple("abcd"), decoys=5))
    page = built.rename(tmp_path / "passed-on.html")
    overview = (built.parent / "figures" / "overview.svg").read_bytes()
    shutil.rmtree(built.parent)
    with closing(Browser(tmp_path / "profile")) as browser:
        browser.open(page)
        browser.emulate(1280, 800)
        for part in ("#answer", "#overview table", "#overview img"):
            assert browser.evaluate(f"{one(part)}.getBoundingClientRect().bottom") < 800
        assert browser.evaluate("document.querySelectorAll('details[open]').length") == 0

        for extension in ("svg", "pdf"):
            browser.download(f"#overview a[download$='{extension}']", tmp_path / "saved")
            project.wait_for((tmp_path / "saved" / f"overview.{extension}").exists)
        browser.download("#overview a[download$='csv']", tmp_path / "saved")
        project.wait_for(lambda: list(tmp_path.glob("saved/*.csv")))
        assert "regressor-7" in next(tmp_path.glob("saved/*.csv")).read_text("utf-8")
        assert (tmp_path / "saved" / "overview.svg").read_bytes() == overview
        assert (tmp_path / "saved" / "overview.pdf").read_bytes().startswith(b"%PDF")

        browser.emulate(390, 844, "dark")
        browser.evaluate(UNFOLD)
        assert browser.evaluate("document.documentElement.scrollWidth") == 390
        shrunk = browser.evaluate("[...document.images].map(i => i.width / i.naturalWidth)")
        assert min(shrunk) * 10 * 96 / 72 >= 10  # pixels, of the figures' 10-point text
        style = "getComputedStyle(document.body)"
        ink, paper = (browser.evaluate(f"{style}.{key}") for key in ("color", "backgroundColor"))
        assert brightness(paper) < 40 < 200 < brightness(ink)
        assert "invert" in browser.evaluate(f"getComputedStyle({one('img')}).filter")


@pytest.fixture
def wide_page(made_up, monkeypatch):
    """Its tables are far wider than a phone or a sheet, and one is longer than a sheet."""
    monkeypatch.setattr(build.figures, "draw", lambda view, place: [])
    regressors = [f"rival_{k:02}" for k in range(30)]
    return build_report(made_up(regressors=regressors, datasets=("a long name " * 5, "other")))


def test_on_a_phone_a_scrolled_table_keeps_its_rows_names(wide_page, tmp_path):
    probe = """[...document.querySelectorAll('.scroll')].map(box => {
        box.scrollLeft = 1e6;
        const row = box.querySelector('tbody tr'), name = row.cells[0];
        name.scrollIntoView({block: 'center'});
        const {left, right, top} = name.getBoundingClientRect();
        const isOnTop = name.contains(document.elementFromPoint(right - 3, top + 3));
        const last = row.lastElementChild.getBoundingClientRect();
        return [box.scrollLeft, isOnTop && left >= 0 && right <= last.left + 1];
    })"""
    with closing(Browser(tmp_path / "profile")) as browser:
        browser.open(wide_page)
        browser.emulate(390, 844)
        browser.evaluate(UNFOLD)
        scrolled, named = zip(*browser.evaluate(probe), strict=True)
    assert max(scrolled) > 1000
    assert all(named)


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="pdftotext is not on PATH")
def test_print_has_every_fold_and_every_column(wide_page, tmp_path):
    with closing(Browser(tmp_path / "profile")) as browser:
        browser.open(wide_page)
        numbers = browser.evaluate(
            "[...document.querySelectorAll('td.number small')].map(each => each.textContent)"
        )
        pdf = browser.printed()
        assert browser.evaluate("document.querySelectorAll('details[open], .printed').length") == 0
    done = subprocess.run(
        ["pdftotext", "-raw", "-", "-"], input=pdf, capture_output=True, check=True
    )
    sheets = done.stdout.decode().split("\f")
    printed = "".join("".join(sheets).split())
    wanted = Counter("".join(each.split()) for each in numbers)
    assert len(wanted) > 100
    assert [each for each in wanted if printed.count(each) < wanted[each]] == []
    assert "[[regressors]]" in printed or "use=" in printed  # the suite, in a fold within a fold
    # A table that goes on over the leaf has its headings there too.
    assert not any(re.match(r"rival_\d\d [\d-]", sheet) for sheet in sheets)


def brightness(colour):
    return np.mean([int(part) for part in re.findall(r"\d+", colour)])
