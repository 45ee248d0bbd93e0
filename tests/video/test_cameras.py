"""Cameras on loopback: they drop, come back, and have passwords and certificates."""

import base64
import random
import re
import shutil
import ssl
import subprocess
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from socketserver import BaseRequestHandler
from urllib.parse import unquote

import cv2
import pytest
from helpers import RATE, assert_refused, ffmpeg, number_of, read_all, run

from artstvg_cli import ArtstvgError
from artstvg_cli.core.urls import parse_url
from artstvg_cli.video import WHOLE, ReadOptions, live, open_footage, process

RTSP_SERVER = Path(__file__).parents[1] / "support/rtsp_server.py"


def read_stream(url, until=lambda frames: False, **options):
    footage, frames = open_footage(url, WHOLE, ReadOptions(**options)), []
    for frame in footage.frames(3.2, max):
        frames.append((frame.time_s, number_of(frame.rgb)))
        if until(frames):
            footage.stop.set()
    return footage, frames


@contextmanager
def serving(handler, tls=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True) if tls else server.socket
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def sending(header, chunks):
    class Camera(BaseHTTPRequestHandler):
        def do_GET(self):
            with suppress(OSError):
                self.wfile.write(b"HTTP/1.1 200 OK\r\n" + header + b"\r\n")
                for chunk in chunks():
                    self.wfile.write(chunk)

    return Camera


@pytest.fixture(scope="module")
def ts(numbered):
    return ffmpeg("-i", numbered, "-t", 2, "-c:v", "libx264", "-bf", 0, "-f", "mpegts", "-")


@pytest.mark.parametrize("is_whole", [True, False])
def test_chunks_with_no_last_one_are_partial(ts, is_whole):
    body = b"%x\r\n%b\r\n" % (len(ts), ts) + b"0\r\n\r\n" * is_whole
    with serving(sending(b"Transfer-Encoding: chunked\r\n", lambda: [body])) as address:
        footage, frames = read_stream(f"http://{address}/a.ts")
    assert len(frames) == 7
    assert footage.coverage.damage == (None if is_whole else "the connection dropped")


def test_a_short_stream_that_stalls_keeps_its_frames(ts, monkeypatch):
    monkeypatch.setattr(process, "STALL_TIMEOUT_S", 1)

    def chunks():
        yield ts
        time.sleep(5)

    with serving(sending(b"", chunks)) as address:
        footage, frames = read_stream(f"http://{address}/a.ts")
    assert (len(frames), footage.coverage.damage) == (7, "the stream stalled")


@pytest.mark.parametrize(
    ("stated", "before", "after"),
    [
        (b"cam", b"--cam\r\n", b"\r\n"),
        (b"1234567890", b"", b"\r\n--1234567890\r\n"),  # as an ESP32 sends them
        (b'"--cam"', b"", b"\r\n--cam\r\n"),
        (b"camera", b"camera\r\n", b"\r\n"),
        (b"another", b"--cam\r\n", b"\r\n"),
    ],
)
def test_mjpeg_is_timed_as_it_arrives(numbered, stated, before, after):
    jpegs = [cv2.imencode(".jpg", frame.rgb)[1].tobytes() for frame in read_all(numbered, 2)[:5]]

    def chunks():
        for jpeg in jpegs:
            yield before + b"Content-Type: image/jpeg\r\n\r\n" + jpeg + after
            time.sleep(0.5)
        yield (before or after).rstrip() + b"--\r\n"

    kind = b"Content-Type: multipart/x-mixed-replace;boundary=%b\r\n" % stated
    with serving(sending(kind, chunks)) as address:
        footage, frames = read_stream(f"http://{address}/video")
    assert len(frames) == 5 and frames[-1][0] > 1.5 and footage.coverage.damage is None


@pytest.fixture(scope="module")
def site(numbered, tmp_path_factory):
    """A file, and HLS whose sound and subtitles are renditions of their own."""
    root = tmp_path_factory.mktemp("site")
    ffmpeg("-i", numbered, "-c", "copy", root / "a.ts")
    ffmpeg("-f", "lavfi", "-i", "sine=d=6", root / "a.aac")
    (root / "a.vtt").write_text("WEBVTT\n\n00:00.000 --> 00:01.000\nHello\n")
    for kind in "ts", "aac", "vtt":
        playlist = f"#EXTM3U\n#EXT-X-TARGETDURATION:6\n#EXTINF:6,\na.{kind}\n#EXT-X-ENDLIST\n"
        (root / f"{kind}.m3u8").write_text(playlist)
    (root / "main.m3u8").write_text(
        '#EXTM3U\n#EXT-X-MEDIA:TYPE=AUDIO,GROUP-ID="a",NAME="a",DEFAULT=YES,URI="aac.m3u8"\n'
        '#EXT-X-MEDIA:TYPE=SUBTITLES,GROUP-ID="s",NAME="s",URI="vtt.m3u8"\n'
        '#EXT-X-STREAM-INF:BANDWIDTH=1,AUDIO="a",SUBTITLES="s"\nts.m3u8\n'
    )
    return partial(SimpleHTTPRequestHandler, directory=root)


def test_hls_with_separate_sound_and_subtitles_opens(site):
    with serving(site) as address:
        footage, frames = read_stream(f"http://{address}/main.m3u8")
    assert len(frames) >= 19 and footage.coverage.damage is None and not footage.warnings


@pytest.fixture(scope="module")
def certified(tmp_path_factory):
    """A server's TLS context, and the certificate that it made for itself."""
    if not shutil.which("openssl"):
        pytest.skip("TLS WAS NOT TESTED: openssl makes the certificate")
    key, certificate = (tmp_path_factory.mktemp("tls") / name for name in ("key", "certificate"))
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=127.0.0.1 -addext"
    files = "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate
    subprocess.run([*request.split(), *files], check=True, capture_output=True)
    (tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(certificate, key)
    return tls, certificate


@pytest.mark.parametrize("name", ["a.ts", "ts.m3u8"])
def test_a_certificate_is_checked_unless_that_is_waived(site, certified, monkeypatch, name):
    tls, certificate = certified
    with serving(site, tls) as address:
        url = f"https://{address}/{name}"
        footage, frames = read_stream(url, tls="insecure")
        assert len(frames) == 20 and not footage.warnings
        for choice in "verify", None:
            with pytest.raises(ArtstvgError, match=r"certificate.*--tls insecure"):
                read_stream(url, tls=choice)
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert len(read_stream(url)[1]) == 20


def test_a_plain_playlists_segments_have_their_certificate_checked(site, certified):
    with serving(site, certified[0]) as secure:
        text = (
            f"#EXTM3U\n#EXT-X-TARGETDURATION:6\n#EXTINF:6,\nhttps://{secure}/a.ts\n#EXT-X-ENDLIST"
        )
        with serving(sending(b"", lambda: [text.encode()])) as plain:
            assert len(read_stream(f"http://{plain}/a.m3u8", tls="insecure")[1]) == 20
            with pytest.raises(ArtstvgError, match="certificate"):
                read_stream(f"http://{plain}/a.m3u8")


@pytest.mark.parametrize("scheme", ["rtsps", "rtmps"])
def test_no_password_goes_to_a_camera_whose_certificate_is_unchecked(certified, scheme):
    heard = []

    class Camera(BaseRequestHandler):
        def handle(self):
            with suppress(OSError):
                heard.append(self.request.recv(4096))

    with serving(Camera, certified[0]) as address:
        with pytest.raises(ArtstvgError, match="--tls insecure"):
            read_stream(f"{scheme}://admin:Secr3t@{address}/live/main")
        assert not any(heard)
        with pytest.raises(ArtstvgError, match="no video"):
            read_stream(f"{scheme}://admin:Secr3t@{address}/live/main", tls="insecure")
        assert any(heard)


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_hls_keeps_its_cookies_and_takes_any_segment_name(ts, certified, scheme):
    text = "#EXTM3U\r\n#EXT-X-TARGETDURATION:2\r\n#EXTINF:2,\r\ncam 1@é.ts\r\n#EXT-X-ENDLIST\r\n"

    class Site(BaseHTTPRequestHandler):
        def do_GET(self):
            is_segment = unquote(self.path) == "/cam 1@é.ts" and self.headers["Cookie"] == "id=7"
            self.send_response(200 if is_segment or self.path == "/a.m3u8" else 403)
            self.send_header("Set-Cookie", "id=7; Path=/")
            self.end_headers()
            self.wfile.write(ts if is_segment else text.encode())

    with serving(Site, certified[0] if scheme == "https" else None) as address:
        footage, frames = read_stream(f"{scheme}://{address}/a.m3u8", tls="insecure")
    assert (len(frames), footage.coverage.damage) == (7, None)


@pytest.fixture
def rtsp(numbered, tmp_path):
    """Starts a real server, on a port or on any."""
    has_server = "import gi; gi.require_version('GstRtspServer', '1.0')"
    if subprocess.run(f'/usr/bin/python3 -c "{has_server}"', shell=True).returncode:
        pytest.skip("RTSP WAS NOT TESTED: .ci/run installs GStreamer's server")
    ffmpeg("-i", numbered, "-bf", 0, "-g", 5, "-live", 1, video := tmp_path / "a.mkv")

    def start(port=0):
        command = ["/usr/bin/python3", RTSP_SERVER, video, str(port)]
        server = servers.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE))
        servers.callback(server.kill)
        port = int(server.stdout.readline())
        return server, port, f"rtsp://admin:a[Secr3t]@#/@127.0.0.1:{port}/main"

    with ExitStack() as servers:
        yield start


def test_rtsp_that_ends_is_complete_and_its_password_is_kept_out(rtsp):
    _, port, url = rtsp()
    footage, frames = read_stream(url)
    assert (footage.name, footage.coverage.damage) == (f"rtsp://127.0.0.1:{port}/main", None)
    assert frames[-1][1] > 135 and all(t == pytest.approx(n / RATE, abs=0.25) for t, n in frames)
    with pytest.raises(ArtstvgError, match="401") as caught:
        read_stream(url.replace("a[", "b["))
    assert "Secr3t" not in str(caught.value)


@pytest.mark.parametrize("reconnects", [False, True])
def test_rtsp_that_drops_is_partial_and_live_takes_it_up_again(
    rtsp, monkeypatch, numbered, reconnects
):
    monkeypatch.setattr(live, "FIRST_WAIT_S", 0.3)
    server, port, url = rtsp()

    def reboot(frames):
        if len(frames) == 2:
            server.kill()
            server.wait()
            rtsp(port)
        return len(frames) > 4 and frames[-1][1] < frames[-2][1]

    footage, frames = read_stream(url, reboot, reconnects=reconnects)
    assert footage.coverage.damage and frames == sorted(frames)
    assert len(footage.coverage.gaps_s) == reconnects
    for start_s, end_s in footage.coverage.gaps_s:
        assert not any(start_s <= time_s < end_s - 0.01 for time_s, _ in frames)
        assert footage.coverage.lost_s >= end_s - start_s - 0.01 > 0


@pytest.mark.parametrize(
    ("typed", "public"),
    [
        ("rtsp://cam:554/user=admin&password=Secr3t&channel=1.sdp", "rtsp://cam:554/"),
        ("http://cam.local/flv?user=admin&password=my@Secr3t", "http://..."),
        ("http://cam.local:81/flv?user=admin&password=my@Secr3t", "http://..."),
        ("rtsp://john.doe:1234#x@127.0.0.1:18472/s", "rtsp://127.0.0.1:18472/s"),
        ("rtsp://john.doe:1234#x=@cam", "rtsp://cam"),
        ("rtsp://john.doe:1234?x@cam/s", "rtsp://cam/s"),
        ("rtsp://me@example.org:1234/x@10.0.0.2", "rtsp://10.0.0.2"),
        ("rtsp://admin:Secr3t@", "rtsp://..."),
        ("http://[::1]:80/a#Secr3t", "http://[::1]:80/a"),
        ("rtsp://admin:12/Secr3t@cam/main", "rtsp://cam/main"),
        ("rtmp://host/live/Secr3t", "rtmp://host/live"),
        ("srt://host:9000?passphrase=Secr3t", "srt://host:9000"),
        ("rtsp://cam/av;pwd=Secr3t", "rtsp://cam/"),
    ],
)
def test_what_is_shown_of_a_url(typed, public):
    assert parse_url(typed).public == public


def test_no_password_is_shown_whatever_it_holds():
    rng = random.Random(0)
    for _ in range(3000):
        before, after = ("".join(rng.choices("@:/?#[]%&=; .aé1", k=rng.randrange(4))) for _ in "ab")
        password = rng.choice(["", "4321"]) + f"{before}Secr3t{after}"
        login = f"{rng.choice(['admin', 'john.doe', 'me@example.org'])}:{password}"
        for typed in f"rtsp://{login}@10.0.0.2:554/a", f"http://10.0.0.2/a?pw={password}":
            url = parse_url(typed)
            shown = url.public + url.redact(f"Failed: {url.exact}")
            assert not re.search("Secr3t|4321|admin|john|example", shown), typed
            # It reads as a parameter of another host's path too, and is refused.
            is_ambiguous = "=" in password and re.search("[/?]", password) and not url.host
            assert url.host.startswith("10.0.0.2") or is_ambiguous, typed


@pytest.mark.parametrize("password", ["1234#x", "1234?x", "1234/x", "p@ss/w0rd"])
def test_a_password_reaches_its_camera_as_it_was_typed(ts, password):
    class Camera(BaseHTTPRequestHandler):
        def do_GET(self):
            expected = "Basic " + base64.b64encode(f"john.doe:{password}".encode()).decode()
            self.send_response(200 if self.headers["Authorization"] == expected else 401)
            self.send_header("WWW-Authenticate", 'Basic realm="camera"')
            self.end_headers()
            self.wfile.write(ts)

    with serving(Camera) as address:
        footage, frames = read_stream(f"http://john.doe:{password}@{address}/a.ts")
    assert (footage.name, len(frames)) == (f"http://{address}/a.ts", 7)


@pytest.mark.parametrize("rest", ["a?password=my@Secr3t", "Secr3t@2x.mp4"])
def test_a_url_that_reads_in_two_ways_is_refused_unseen(rest):
    with pytest.raises(ArtstvgError, match=r"^http://\.\.\.: it is not clear .* %40") as caught:
        open_footage(f"http://127.0.0.1:1/{rest}")
    assert "Secr3t" not in str(caught.value)


def test_a_url_in_the_wrong_place_is_not_repeated(numbered):
    url = "rtsp://admin:Secr3t@127.0.0.1:1/main"
    for arguments in (
        [url, "a car"],
        ["render", url],
        ["index", url],
        ["ground", numbered, url],
        ["ground", "--top", url, "a car"],
        ["ground", numbered, "a car", f"--model={url}"],
        ["ground", url.removeprefix("rtsp://"), "a car"],
        ["report", url.removeprefix("rtsp://")],
    ):
        done = run(*arguments)
        assert_refused(done, 2, "URL")
        assert "Secr3t" not in done.stderr
