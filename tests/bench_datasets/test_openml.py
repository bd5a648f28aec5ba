"""Against a stand-in for OpenML on loopback. Every request is sent there, whatever its host."""

import hashlib
import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace
from urllib.parse import urlparse
from urllib.request import ProxyHandler, build_opener

import numpy as np
import pytest
from sklearn.datasets import _openml

import bench
from bench.contracts import InputError
from bench_datasets import openml_tasks
from bench_datasets.openml import openml

pytestmark = pytest.mark.filterwarnings("ignore:A network error", "ignore:.*redownloading")

COLUMNS = {
    "row": "numeric",
    "area": "numeric",
    "zone": "{10,2,NA}",
    "remark": "string",
    "y": "numeric",
}
ROWS = "1,50.5,2,good,7\n2,?,10,bad,8\n3,70,NA,fine,?\n4,80,?,poor,9.5\n"

TASK = """<oml:task xmlns:oml="http://openml.org/openml">
  <oml:task_id>3</oml:task_id>
  <oml:task_type_id>{type_id}</oml:task_type_id>
  <oml:task_type>{type}</oml:task_type>
  <oml:input name="source_data"><oml:data_set>
    <oml:data_set_id>7</oml:data_set_id>
    <oml:target_feature>{target}</oml:target_feature>
  </oml:data_set></oml:input>
  <oml:input name="estimation_procedure"><oml:estimation_procedure>
    <oml:type>crossvalidation</oml:type>
    <oml:data_splits_url>http://127.0.0.1:{port}{splits}</oml:data_splits_url>
  </oml:estimation_procedure></oml:input>
</oml:task>"""
TASK_PATH, SPLITS_PATH = "/api/v1/xml/task/3", "/api_splits/get/3/Task_3_splits.arff"
SPLITS_HEADER = """@relation 'some homes_splits'

@attribute type {TRAIN,TEST}
@attribute rowid numeric
@attribute repeat numeric
@attribute fold numeric

@data
"""


def split_lines(tested, rows=4):
    """From each (repeat, fold) to its test rows. All the others train."""
    return "".join(
        f"{'TEST' if row in test else 'TRAIN'},{row},{repeat},{fold}\n"
        for (repeat, fold), test in tested.items()
        for row in range(rows)
    )


HALVES = split_lines({(0, 0): [0, 3], (0, 1): [1, 2]})


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        page = self.server.pages.get(self.path)
        self.send_response(412 if page is None else 200)  # OpenML's answer to an unknown id
        self.end_headers()
        self.wfile.write((page or "").encode())

    def do_CONNECT(self):
        self.server.asked.append(self.path)
        self.send_error(502)

    def log_message(self, *_):
        pass


class OpenML(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.pages, self.asked = {}, []

    def publish(self, columns=COLUMNS, rows=ROWS, **details):
        """As dataset 7."""
        header = "".join(f"@attribute {name} {kind}\n" for name, kind in columns.items())
        arff = f"@relation homes\n{header}@data\n{rows}"
        description = {
            "id": "7",
            "file_id": "7",
            "name": "homes",
            "description": "",
            "licence": "CC0",
            "status": "active",
            "format": "ARFF",
            "default_target_attribute": "y",
            "url": f"http://127.0.0.1:{self.server_port}/data/v1/download/7",
            "md5_checksum": hashlib.md5(arff.encode()).hexdigest(),
            **details,
        }
        features = [
            {
                "index": str(index),
                "name": name,
                "data_type": "nominal" if kind.startswith("{") else kind,
                "is_ignore": "false",
                "is_row_identifier": str(name == "row").lower(),
            }
            for index, (name, kind) in enumerate(columns.items())
        ]
        self.pages = {
            "/api/v1/json/data/7": json.dumps({"data_set_description": description}),
            "/api/v1/json/data/features/7": json.dumps({"data_features": {"feature": features}}),
            "/api/v1/json/data/qualities/7": "{}",
            "/data/v1/download/7": arff,
        }

    def publish_task(self, lines=HALVES, **details):
        """As task 3, on dataset 7."""
        usual = {"type_id": 2, "type": "Supervised Regression", "target": "y"}
        self.pages[TASK_PATH] = TASK.format(
            port=self.server_port, splits=SPLITS_PATH, **usual | details
        )
        self.pages[SPLITS_PATH] = SPLITS_HEADER + lines


def send_requests_to(port, monkeypatch):
    def urlopen(request, timeout=10):
        address = f"http://127.0.0.1:{port}{urlparse(getattr(request, 'full_url', request)).path}"
        return build_opener(ProxyHandler({})).open(address, timeout=timeout)

    monkeypatch.setattr(_openml, "urlopen", urlopen)
    monkeypatch.setattr(openml_tasks, "urlopen", urlopen)
    # A run's workers are not patched. As their proxy, it notes what they ask for, and refuses.
    monkeypatch.setenv("https_proxy", f"http://127.0.0.1:{port}")
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("SCIKIT_LEARN_DATA", str(tmp_path))
    monkeypatch.setattr(_openml, "time", SimpleNamespace(sleep=lambda _: None))
    with OpenML() as server:
        send_requests_to(server.server_port, monkeypatch)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        server.publish()
        server.publish_task()
        yield server
        server.shutdown()


def spelt(column):
    return [None if np.isnan(code) else column.levels[int(code)] for code in column.values]


def test_numbers_categories_and_gaps():
    table = openml(7)
    area, zone = table.features
    assert (area.name, area.levels, zone.name, table.target.name) == ("area", None, "zone", "y")
    np.testing.assert_array_equal(area.values, [50.5, np.nan, 70, 80])
    np.testing.assert_array_equal(table.target.values, [7, 8, np.nan, 9.5])
    assert spelt(zone) == ["2", "10", "NA", None]
    assert table.notes == ["OpenML dataset 7: homes. Terms: CC0.", "Left out remark (free text)."]


def test_the_sparse_format(server):
    columns = {"area": "numeric", "zone": "{west,east}", "y": "numeric"}
    server.publish(columns, "{0 5,2 1}\n{1 east,2 2}\n{0 3}\n", format="Sparse_ARFF")
    table = openml(7)
    area, zone = table.features
    assert (list(area.values), list(table.target.values)) == ([5, 0, 3], [1, 2, 0])
    assert spelt(zone) == ["west", "east", "west"]


@pytest.mark.parametrize("params", [{"id": 7}, {"task": 3}])
def test_a_second_use_asks_nothing(server, params):
    first = openml(**params)
    assert server.asked
    server.asked.clear()
    second = openml(**params)
    assert (len(second.features), second.test_rows) == (2, first.test_rows)
    assert server.asked == []


def test_one_target_is_no_feature_of_another(server):
    server.publish(default_target_attribute="area,y")
    assert [column.name for column in openml(7, target="y").features] == ["zone"]


@pytest.mark.parametrize("ignored", ["area", ["area", "remark"]])
def test_identifiers_and_ignored_columns_are_left_out_and_named(server, ignored):
    server.publish(row_id_attribute="row", ignore_attribute=ignored)
    table = openml(7)
    assert [column.name for column in table.features] == ["zone"]
    assert "row, area" in table.notes[1]


@pytest.mark.parametrize(
    ("details", "params", "message"),
    [
        ({}, {"id": 8}, "dataset 8: .*not found"),
        ({}, {"id": 0}, "at least 1"),
        ({}, {"id": 7, "target": "price"}, "no column 'price'"),
        ({"default_target_attribute": "zone"}, {"id": 7}, "'zone' .* is not a number"),
        ({"default_target_attribute": "remark"}, {"id": 7}, "'remark' .* is not a number"),
        ({"default_target_attribute": ""}, {"id": 7}, "names no target; choose"),
        ({"default_target_attribute": "area,y"}, {"id": 7}, "the targets area, y; choose"),
        ({"md5_checksum": "0"}, {"id": 7}, "dataset 7: .*checksum"),
    ],
)
def test_what_cannot_be_used_is_explained(server, details, params, message):
    server.publish(**details)
    with pytest.raises(InputError, match=message):
        openml(**params)


@pytest.mark.parametrize("params", [{"id": 7}, {"task": 3}])
def test_no_connection(monkeypatch, params):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        send_requests_to(deaf.getsockname()[1], monkeypatch)
        with pytest.raises(InputError, match=r"(dataset 7|task 3) .*needs a connection"):
            openml(**params)


def test_a_task_names_its_own_target(server):
    server.publish_task(target="area")
    table = openml(task=3)
    assert (table.target.name, [column.name for column in table.features]) == ("area", ["zone"])
    assert table.test_rows == [[0, 3], [1, 2]]


def test_a_run_follows_a_tasks_folds_in_order_with_no_connection(server, project):
    rng = np.random.default_rng(0)
    y = rng.normal(size=30).round(6)
    y[4] = np.nan
    rows = "".join(f"{900 - k},{k},{value}\n" for k, value in enumerate(y)).replace("nan", "?")
    server.publish(dict.fromkeys(["row", "x", "y"], "numeric"), rows)
    shuffles = [np.array_split(rng.permutation(30), 11) for _ in range(2)]
    tested = {(r, f): test for r, folds in enumerate(shuffles) for f, test in enumerate(folds)}
    server.publish_task(split_lines(dict(reversed(tested.items())), rows=30))
    openml(task=3)
    server.asked.clear()

    def run(block=(), **settings):
        datasets = [{"use": "openml", "params": {"task": 3}, **dict(block)}]
        suite = {"datasets": datasets, "regressors": [{"use": "mean"}], **settings}
        return bench.run(suite, report=False, jobs=1)

    whole = run()
    assert list(whole.results["repeat"]) == list(range(22))
    for cell, test in enumerate(tested.values()):
        found, known = whole.predictions.query(f"cell == {cell}"), np.setdiff1d(test, [4])
        assert list(found["y"]) == pytest.approx(y[known])
        assert list(found["mean"]) == pytest.approx([np.nanmean(np.delete(y, test))] * len(known))
    errors = list(whole.results["rmse"])
    assert list(run({"repeats": 3}).results["rmse"]) == errors[:3]
    assert list(run({"repeats": 50}, repeats=3).results["rmse"]) == errors
    assert server.asked == []


@pytest.mark.parametrize(
    ("details", "message"),
    [
        ({"type_id": 1, "type": "Supervised Classification"}, "task 3: .*Classification"),
        ({"target": "zone"}, "'zone' .* is not a number"),
        ({"target": ""}, "task 3: .*no target_feature"),
        ({"lines": HALVES + "TRAIN,1,0,1\n"}, "fold 1 .*exactly once"),  # tested and trained on
        ({"lines": "TRAIN,0,0,0\nTRAIN,1,0,0\nTEST,3,0,0\n"}, r"dataset 7\): fold 0 .*once"),
        ({"lines": "TRAIN,0,0,0\nTRAIN,0,0,0\nTRAIN,1,0,0\nTEST,3,0,0\n"}, "exactly once"),
        ({"lines": split_lines({(0, 0): [4]}, rows=5)}, "each of the 4 rows"),
        ({"lines": HALVES.replace("TEST", "OTHER")}, "damaged"),
        ({"lines": HALVES[:-4]}, "damaged"),
        ({"lines": ""}, "empty"),
    ],
)
def test_a_task_that_cannot_be_followed_is_explained(server, details, message):
    server.publish_task(**details)
    with pytest.raises(InputError, match=message):
        openml(task=3)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({}, "`id`, or .*`task`"),
        ({"task": 3, "id": 7}, "leave out"),
        ({"task": 3, "target": "y"}, "leave out"),
        ({"task": 0}, "at least 1"),
        ({"task": 4}, "task 4: nothing was found"),
    ],
)
def test_a_task_is_asked_for_by_its_number_alone(params, message):
    with pytest.raises(InputError, match=message):
        openml(**params)


@pytest.mark.parametrize("path", [TASK_PATH, SPLITS_PATH])
@pytest.mark.parametrize("page", ["", "<html><p>Down for maintenance</html>"])
def test_a_damaged_answer_is_not_kept(server, path, page):
    server.pages[path] = page
    with pytest.raises(InputError, match=r"task 3.*damaged"):
        openml(task=3)
    server.publish_task()
    assert openml(task=3).test_rows == [[0, 3], [1, 2]]
