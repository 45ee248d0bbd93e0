"""Who may use the server, and what it will give them."""

import re
import shutil
import signal
import socket
import subprocess
from urllib.parse import quote

import httpx
import pytest
from helpers import ARTSTVG, assert_refused, invoke
from scripted import Api, hits_of, until

from artstvg_cli.workbench.app import create_app
from artstvg_cli.workbench.guard import Access
from artstvg_cli.workbench.workbench import Workbench


def test_every_route_needs_the_token_and_is_documented(api, scripted, cams, tmp_path, pytestconfig):
    bench = Workbench(scripted, [cams], tmp_path / "other", None, tmp_path)
    manual = re.sub("{[a-z]+}", "x", (pytestconfig.rootpath / "docs/serve.md").read_text())
    for route in create_app(bench, Access(1)).routes:
        (method,), path = route.methods, re.sub("{[a-z]+}", "x", route.path)
        assert f"`{method} {path}" in manual
        for given in "", "Bearer wrong", f"Bearer {api.token[:-1]}":
            assert api.request(method, path, headers={"authorization": given}).status_code == 401
    assert httpx.get(api.url, trust_env=False).status_code == 200
    assert httpx.get(api.url + "é", trust_env=False).status_code == 401


def test_other_hosts_and_origins_are_refused_even_with_the_token(api):
    port = api.base_url.port
    refused = [
        *({"host": host} for host in ("example.com", f"example.com:{port}", "127.0.0.1:1")),
        *({"origin": x} for x in ("null", "http://example.com", f"http://127.0.0.1:{port + 1}")),
    ]
    for headers in refused:
        response = api.get("/api/videos", headers=headers)
        assert response.status_code == 403 and "door" not in response.text
    own = {"host": f"localhost:{port}", "origin": f"http://localhost:{port}"}
    assert (page := api.get("/", headers=own)).status_code == 200
    assert "default-src 'none'" in page.headers["content-security-policy"]
    assert page.headers["referrer-policy"] == "no-referrer"


def test_nothing_outside_the_folders_is_served(api, cams, numbered, tmp_path):
    shutil.copy(numbered, secret := tmp_path / "secret.mp4")
    (cams / "link.mp4").symlink_to(secret)
    until(lambda: api.json("GET", "status")["failed"])
    search = api.search()
    assert "outside the folders" in search["failed"][0]["error"]
    door, link, _ = api.json("GET", "videos")["videos"]
    asked = {"footage": door["footage"]}
    assert api.get(f"/api/videos/{door['id']}/file", params=asked).status_code == 200
    (cams / "door.mp4").unlink()
    (cams / "door.mp4").symlink_to(secret)
    for key in link["id"], door["id"], quote("../secret.mp4", ""), quote(str(secret), ""):
        for path in f"videos/{key}/file", f"videos/{key}/pieces/0", f"exports/{key}":
            assert api.get(f"/api/{path}", params=asked | {"duration": 6}).is_client_error
    thumbnail = f"/api/searches/{search['id']}/thumbnails/{door['id']}/{hits_of(search)[0]['id']}"
    assert api.get(thumbnail).is_client_error
    for like in str(secret), "../secret.mp4", "../../../secret.mp4", "../out/door.json#1":
        assert api.post("/api/searches", json={"like": like}).status_code == 400


@pytest.mark.parametrize(
    ("path", "body", "cause"),
    [
        ("searches", "{", "not JSON"),
        ("searches", "[]", ""),
        ("searches", "{}", "query"),
        ("searches", '{"query": 3}', "query"),
        ("searches", '{"query": "a man", "zone": []}', "'zone'"),
        ("searches", '{"query": "a man", "zones": ["1,2"]}', "zone"),
        ("searches", '{"query": "a man", "camera": "roof"}', "'roof'"),
        ("pictures?name=me.png", "no picture", "me.png"),
        ("searches/none/cancel", "", "no such search"),
    ],
)
def test_a_bad_request_is_answered_with_its_cause(api, path, body, cause):
    response = api.post(f"/api/{path}", content=body)
    assert response.is_client_error and cause in response.json()["error"]
    assert api.json("GET", "searches") == {"searches": []}


def test_the_command_prints_a_loopback_url_and_ends_at_ctrl_c(cams, tmp_path, backbones):
    command = [*ARTSTVG, "serve", cams, "--no-browser", "--verifier", "none"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        command,
        cwd=tmp_path,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # CI may ignore it
        **pipes,
    ) as process:
        try:
            url = process.stdout.readline().strip()
            assert re.fullmatch(r"http://127\.0\.0\.1:\d+/\?token=[\w-]{32}", url)
            with Api(url) as api:
                until(lambda: api.json("GET", "status")["indexed"])
            process.send_signal(signal.SIGINT)
            stdout, stderr = process.communicate(timeout=60)
        finally:
            process.kill()
    assert (process.returncode, stdout, len(stderr.splitlines())) == (0, "", 1), stderr


def test_the_command_refuses_what_it_cannot_serve(cams, tmp_path):
    def serve(*arguments):
        return invoke("serve", *arguments, "--no-browser", cwd=tmp_path)

    assert_refused(serve("nowhere"), 1, "nowhere")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert_refused(serve(cams, "--port", taken.getsockname()[1]), 1, "in use", "--port")
    (tmp_path / "notes.txt").write_text("mine")
    assert_refused(serve(cams, "--review", "notes.txt"), 1, "notes.txt")
    assert (tmp_path / "notes.txt").read_text() == "mine"
