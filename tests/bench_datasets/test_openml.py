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

from bench.contracts import InputError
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


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        page = self.server.pages.get(self.path)
        self.send_response(412 if page is None else 200)  # OpenML's answer to an unknown id
        self.end_headers()
        self.wfile.write((page or "").encode())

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


def send_requests_to(port, monkeypatch):
    def urlopen(request):
        address = f"http://127.0.0.1:{port}{urlparse(request.full_url).path}"
        return build_opener(ProxyHandler({})).open(address, timeout=10)

    monkeypatch.setattr(_openml, "urlopen", urlopen)


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("SCIKIT_LEARN_DATA", str(tmp_path))
    monkeypatch.setattr(_openml, "time", SimpleNamespace(sleep=lambda _: None))
    with OpenML() as server:
        send_requests_to(server.server_port, monkeypatch)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        server.publish()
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


def test_a_second_use_asks_nothing(server):
    openml(7)
    assert server.asked
    server.asked.clear()
    assert len(openml(7).features) == 2
    assert server.asked == []


def test_one_target_is_no_feature_of_another(server):
    server.publish(default_target_attribute="area,y")
    assert [column.name for column in openml(7, target="y").features] == ["zone"]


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


def test_no_connection(monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        send_requests_to(deaf.getsockname()[1], monkeypatch)
        with pytest.raises(InputError, match=r"dataset 7 .*needs a connection"):
            openml(7)
