"""Downloads that fail or arrive damaged, from a small hub on loopback."""

import hashlib
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from safetensors.numpy import save

REVISION = "a" * 40
FILES = {
    "config.json": b'{"model_type": "owlvit"}',
    "tokenizer.json": b"{}",
    "vocab.json": b'{"a": 1}',
    "merges.txt": b"a b\n",
    "model.safetensors": save({"weight": np.arange(99.0)}),
}
FETCH = f"""
from artstvg_cli.runtime.hub import Backbone, backbone_folder
print(backbone_folder(Backbone("some/model", "{REVISION}")))
"""


def checksum(name):
    data = FILES[name]
    if name.endswith(".safetensors"):
        return hashlib.sha256(data).hexdigest()
    return hashlib.sha1(b"blob %d\0%b" % (len(data), data)).hexdigest()


def flipped(data):
    return data[:-2] + bytes([data[-2] ^ 1]) + data[-1:]


@pytest.fixture
def hub(tmp_path):
    state = SimpleNamespace(refuses=None, damages=None, sent=[], requests=0)

    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            name, state.requests = self.path.split("?")[0].rpartition("/")[2], state.requests + 1
            if "/tree/" in self.path:
                listed = ((n, len(data), checksum(n)) for n, data in FILES.items())
                body = [{"type": "file", "path": n, "size": s, "oid": c} for n, s, c in listed]
            else:
                siblings = [{"rfilename": name} for name in FILES]
                body = {"id": "some/model", "sha": REVISION, "siblings": siblings}
            data = FILES.get(name) or json.dumps(body).encode()
            self.send_response(403 if name == state.refuses else 200)
            self.send_header("X-Repo-Commit", REVISION)
            self.send_header("ETag", checksum(name) if name in FILES else "listing")
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            if self.command == "GET":
                state.sent += [name] * (name in FILES)
                self.wfile.write(flipped(data) if name == state.damages else data)

        do_HEAD = do_GET

    def fetch():
        """The model's folder, or the last line of the error."""
        state.sent, state.requests = [], 0
        env = {name: x for name, x in os.environ.items() if not name.startswith("HF_")}
        env |= {"HF_HOME": str(tmp_path), "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}"}
        done = subprocess.run(
            [sys.executable, "-c", FETCH], env=env, capture_output=True, text=True
        )
        return done.stderr.splitlines()[-1] if done.returncode else Path(done.stdout.strip())

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        state.fetch = fetch
        yield state
        server.shutdown()


def is_whole(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()} == FILES


@pytest.mark.parametrize("fault", ["refuses", "damages"])
@pytest.mark.parametrize("name", ["merges.txt", "model.safetensors"])
def test_a_download_that_failed_is_finished_by_the_next_run(hub, fault, name):
    setattr(hub, fault, name)
    assert "some/model could not be downloaded" in hub.fetch()
    setattr(hub, fault, None)
    assert is_whole(hub.fetch()) and name in hub.sent
    assert is_whole(hub.fetch()) and hub.requests == 0


def test_a_file_that_is_damaged_or_lost_later_is_fetched_again_alone(hub):
    folder = hub.fetch()
    for name, data in FILES.items():
        (folder / name).write_bytes(flipped(data))
        assert is_whole(hub.fetch()) and hub.sent == [name]
    (folder / "vocab.json").resolve().unlink()
    assert is_whole(hub.fetch()) and hub.sent == ["vocab.json"]


def test_weights_in_shards_are_fetched_and_a_lost_shard_is_fetched_again(hub, monkeypatch):
    shards = {f"model-0000{n}-of-00002.safetensors": save({f"w{n}": np.ones(n)}) for n in (1, 2)}
    index = {"weight_map": {f"w{n}": name for n, name in enumerate(shards, 1)}}
    monkeypatch.delitem(FILES, "model.safetensors")
    for name, data in (
        shards | {"model.safetensors.index.json": json.dumps(index).encode()}
    ).items():
        monkeypatch.setitem(FILES, name, data)
    folder = hub.fetch()
    assert is_whole(folder)
    (folder / max(shards)).resolve().unlink()
    assert is_whole(hub.fetch()) and hub.sent == [max(shards)]


@pytest.mark.parametrize("name", ["vocab.json", "model.safetensors"])
def test_so_is_one_that_is_cut_short_in_a_cache_without_links(hub, name):
    path = hub.fetch() / name
    path.resolve().replace(path)
    os.truncate(path, 5)
    assert is_whole(hub.fetch()) and hub.sent == [name]
