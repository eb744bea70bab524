import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pooch
import pytest
from scipy.io import savemat

from compass_core.errors import DataError
from compass_core.io import published


@pytest.fixture(autouse=True)
def requests_seen(tmp_path, monkeypatch):
    """Every test here downloads from a loopback server, into a cache of its own."""
    seen = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            seen.append(self.path)

    server = HTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setattr(published, "BASE_URL", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setattr(pooch, "os_cache", lambda _: tmp_path / "cache")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("COMPASS_DATA", raising=False)
    yield seen
    server.shutdown()
    server.server_close()


@pytest.fixture
def publish(tmp_path, monkeypatch):
    def publish(name, **variables):
        path = tmp_path / "commit" / name
        path.parent.mkdir(exist_ok=True)
        savemat(path, variables)
        digest = hashlib.sha256(path.read_bytes()).hexdigest()
        monkeypatch.setitem(published.SOURCES, name, published.Source("commit", digest))
        return path

    return publish


@pytest.fixture
def example(publish):
    return publish("example_a.mat", Yn=[250.0, 500.0], Yb=[1.0, 0.0])


def test_a_file_is_downloaded_once(example, requests_seen):
    for _ in range(2):
        assert published.macaque()["rt"].tolist() == [0.25, 0.5]
    assert requests_seen == ["/commit/example_a.mat"]


def test_a_changed_file_is_refused_from_server_and_folder(example, tmp_path):
    example.write_bytes(b"something else")
    with pytest.raises(DataError, match="SHA256"):
        published.macaque()
    assert not list((tmp_path / "cache").iterdir())
    with pytest.raises(DataError, match="SHA-256 differs"):
        published.macaque(example.parent)


def test_a_failed_download_says_which_files_to_put_where():
    with pytest.raises(DataError, match=r"(?s)cache.*COMPASS_DATA.* NC_data.* LNS_data.* HNS_data"):
        published.gold()


def test_a_folder_is_only_read(example, monkeypatch, requests_seen):
    monkeypatch.setenv("COMPASS_DATA", str(example.parent))
    assert published.macaque()["correct"].tolist() == [1, 0]
    with pytest.raises(DataError, match=r"MSIT_1\.mat"):
        published.msit()
    assert list(example.parent.iterdir()) == [example]
    assert not requests_seen


def test_gold_columns(publish):
    people = np.empty(2, object)
    people[0] = people[1] = np.array(
        [[1, 0, 1, 1, 800, 2, 1, 0.0499999], [2, 0, 0, 1, 1500, 3, -1, -0.0500001]]
    )
    for group in "NC", "LNS", "HNS":
        folder = publish(f"{group}_data.mat", **{group: people}).parent
    table = published.gold(folder)
    assert table["subject"].unique().tolist()[:3] == ["nc01", "nc02", "lns01"]
    assert table.iloc[-1].tolist() == ["hns02", "HNS", 2, 3, -1, 0, -1, 1.5, 2, 1]


def test_the_real_files(shared):
    tables = {name: load(shared / "data/compass") for name, load in published.PUBLISHED.items()}
    assert [len(table) for table in tables.values()] == [61, 74 * 160, 144, 200]
    assert tables["macaque"]["rt"].isna().sum() == 22

    gold = tables["gold"]
    assert gold.groupby("group")["subject"].nunique().to_dict() == {"NC": 28, "LNS": 22, "HNS": 24}
    assert (gold["reward"] == gold["correct"] - (gold["valence"] < 0)).all()
    assert (gold["correct"] == (gold["chosen_side"] == gold["rewarded_side"])).all()

    msit = tables["msit"]
    switches = msit["to_interference"] - msit["from_interference"]
    unmarked = switches[1:] != np.diff(msit["interference"])
    assert msit["trial"][1:][unmarked].tolist() == [122]  # the published file omits this switch

    example = tables["censoring_example"]
    assert (example["y"] > example.attrs["thresholds"][8]).sum() == 78
