"""How soon the server shows candidates, and how the page scrolls.

usage: serve.py ask FOLDER QUERY...
       serve.py scroll VIDEO
       serve.py rank VIDEO

`ask` indexes the folder, and puts each query to a server that has never seen it: first with the
server idle, and then, with a new cache, while the query before it is being verified. The yardstick
is `ground` on the same index.
`scroll` needs Chromium. It scrolls a report of 100 hits and one of 10,000, and times the frames.
`rank` needs it too. It rejects hits on the page, and times how soon others have their new scores.
Its hits are made up, with 100 in each copy of the video. The yardstick is fetching all of them.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from timeit import timeit

import httpx
import numpy as np
from selenium import webdriver
from tables import print_table
from timing import ARTSTVG, ground, hardware, measure

from artstvg_cli.core.results import QueryResult, Result, TimedBox, Tube, Video
from artstvg_cli.core.traits import LOOKS, packed
from artstvg_cli.video import probe
from artstvg_cli.video.process import ffmpeg_path

POLL_S = 0.2  # as the page does
SCROLL = """
    const [done] = arguments, main = document.querySelector("main"), times = [];
    main.scrollTop = (main.scrollHeight - 9000) / 2;
    requestAnimationFrame(function frame(time) {
        main.scrollTop += times.length % 300 < 150 ? 50 : -50;
        if (times.push(time) < 900) requestAnimationFrame(frame);
        else done(times);
    });
"""
PEOPLE, TRAIT_WIDTH, DECISIONS = 20, 1024, 10
REJECT = """
    const [done] = arguments, hits = () => results.order.map(event => event.parts[0].hit);
    const total = () => hits().reduce((sum, hit) => sum + hit.score, 0), before = total();
    select(results.order.find(event => !event.parts[0].hit.learnt && !stateOf(event).verdict));
    const began = performance.now();
    document.querySelector("#reject").click();
    requestAnimationFrame(function frame() {
        if (Math.abs(total() - before) > 1e-3) done(performance.now() - began);
        else requestAnimationFrame(frame);
    });
"""


def seconds_until(test) -> float:
    began_s = time.perf_counter()
    while not test():
        time.sleep(POLL_S)
    return time.perf_counter() - began_s


@contextmanager
def server(folder: str, cache: Path):
    command = [*ARTSTVG, "serve", folder, "--no-browser", "-o", cache / "out"]
    env = os.environ | {"ARTSTVG_CACHE_DIR": str(cache)}
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as process:
        try:
            base, token = process.stdout.readline().strip().split("?token=")
            with httpx.Client(
                base_url=f"{base}api", params={"token": token}, trust_env=False
            ) as api:

                def is_ready() -> bool:
                    status = api.get("status").json()
                    return status["indexed"] == status["videos"]

                print(f"Ready after {seconds_until(is_ready):.0f} s")
                yield api
        finally:
            process.terminate()


def times_of(api: httpx.Client, query: str, to_the_end: bool) -> tuple[float, float]:
    """The seconds until its first candidate, and until its end or its first verification."""
    began_s = time.perf_counter()
    key = api.post("searches", json={"query": query}).json()["id"]

    def until(test) -> float:
        seconds_until(lambda: test(x := api.get(f"searches/{key}").json()) or x["state"] == "done")
        return time.perf_counter() - began_s

    first_s = until(lambda search: any(section["hits"] for section in search["sections"]))
    return first_s, until(
        lambda x: not to_the_end and (x["doing"] or {}).get("phase") == "checking"
    )


def ask(folder: str, *queries: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        indexed = f"{scratch}/indexed"
        indexing = measure([*ARTSTVG, "index", folder], ARTSTVG_CACHE_DIR=indexed)
        print(f"Indexing: {indexing.wall_s:.0f} s, {indexing.peak_gb:.1f} GB")

        def fresh_cache() -> Path:
            return shutil.copytree(indexed, Path(tempfile.mkdtemp(dir=scratch), "cache"))

        with server(folder, fresh_cache()) as api:
            idle = [times_of(api, query, True) for query in queries]
        with server(folder, fresh_cache()) as api:
            _, *busy = (times_of(api, query, False) for query in ("a person", *queries))
        commands = [ground(folder, query, "--no-video", cache=fresh_cache()) for query in queries]
    rows = (
        [
            query,
            *(f"{x:.1f} s" for x in (first_s, busy_s, end_s, run.wall_s)),
            round(run.wall_s / first_s),
        ]
        for query, (first_s, end_s), (busy_s, _), run in zip(
            queries, idle, busy, commands, strict=True
        )
    )
    print_table(
        ["Query", "First candidates", "When busy", "All verified", "`ground`", "Times sooner"], rows
    )


def made_up(info, hits: int, rng) -> tuple[Tube, ...]:
    def tube(start_s: float, x: float, y: float) -> Tube:
        boxes = tuple(TimedBox(start_s + n / 4, (x, y, x + 60, y + 90)) for n in range(4))
        return Tube(start_s, start_s + 1, rng.uniform(0.5, 1), boxes, True)

    limits = info.header_duration_s - 2, info.width - 60, info.height - 90
    return tuple(tube(*row) for row in rng.uniform(0, limits, (hits, 3)).round(2).tolist())


def report_of(video: Path, hits: int, folder: Path) -> str:
    tubes = made_up(info := probe(video), hits, np.random.default_rng(0))
    source = Video(str(video.absolute()), info.width, info.height, info.header_duration_s, None)
    Result(source, "complete", (QueryResult("a thing", tubes),)).save(folder / "r.json")
    measure([*ARTSTVG, "report", folder / "r.json", "-o", page := folder / f"{hits}.html"])
    return page.as_uri()


def chromium() -> webdriver.Chrome:
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in ["--headless", "--window-size=1300,900"] + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    browser = webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver")))
    browser.set_script_timeout(120)
    return browser


def scroll(video: str) -> None:
    rows = []
    with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
        for hits in 100, 10_000:
            browser.get(report_of(Path(video), hits, Path(scratch)))
            opened_ms = browser.execute_script("return performance.getEntries()[0].duration")
            frames_ms = np.diff(browser.execute_async_script(SCROLL))
            spread = (f"{x:.0f} ms" for x in np.percentile(frames_ms, [50, 99]))
            rows.append([hits, f"{opened_ms / 1000:.1f} s", *spread, frames_ms.mean()])
    rows = [[*row[:-1], f"{row[-1] / rows[0][-1]:.2f}"] for row in rows]
    print_table(["Hits", "Opens in", "Median frame", "99th percentile", "Mean, as a ratio"], rows)


def rank(video: str) -> None:
    sys.path.append(str(Path(__file__).parents[1] / "tests/support"))
    from scripted import ScriptedSession, served

    info, rng, rows = probe(Path(video)), np.random.default_rng(0), []
    people = rng.normal(size=(PEOPLE, TRAIT_WIDTH)) / np.sqrt(TRAIT_WIDTH)

    def with_looks(tube: Tube) -> Tube:
        looks = 1.3 * rng.choice(people) + 0.3 * rng.normal(size=TRAIT_WIDTH) / np.sqrt(TRAIT_WIDTH)
        return replace(tube, traits={LOOKS: packed(looks)})

    for copies in 1, 10, 100:
        script = {f"cam-{n}-x": (*map(with_looks, made_up(info, 100, rng)),) for n in range(copies)}
        with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
            (folder := Path(scratch, "footage")).mkdir()
            for stem in script:
                copy = "-i", video, "-c", "copy", "-metadata", f"title={stem}"
                measure([ffmpeg_path(), "-nostdin", *copy, folder / f"{stem}.mp4"])
            with served(ScriptedSession(script), folder, output=Path(scratch, "out")) as api:
                key = api.search()["id"]
                fetch_s = timeit(partial(api.json, "GET", f"searches/{key}"), number=1)
                browser.get(f"{api.url}#{key}")
                seconds_until(lambda: browser.execute_script("return Boolean(player.event)"))
                times_ms = [browser.execute_async_script(REJECT) for _ in range(DECISIONS)]
        spread = (f"{x / 1000:.2f} s" for x in np.percentile(times_ms, [50, 100]))
        rows.append([100 * copies, *spread, f"{fetch_s:.2f} s"])
    print_table(["Hits", "Median", "Slowest", "Fetching the search"], rows)


if __name__ == "__main__":
    print(hardware())
    {"ask": ask, "scroll": scroll, "rank": rank}[sys.argv[1]](*sys.argv[2:])
