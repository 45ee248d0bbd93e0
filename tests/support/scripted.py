"""The real server, with answers that a test has written in place of the models'."""

import threading
import time
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import helpers
import httpx
from browsing import PATIENCE_S

from artstvg_cli import Session
from artstvg_cli.core.listener import NO_LISTENER
from artstvg_cli.core.results import QueryResult, Thresholds
from artstvg_cli.search.result import as_overview, build_result
from artstvg_cli.video import Coverage
from artstvg_cli.workbench.server import serving

UNCHOSEN_BOX = 17.3, 61.7, 58.3, 143.9


class ScriptedSession(Session):
    """`script` has each video's hits, by the stem of its name. They answer any query.

    A hit that scores under 0.5 is a candidate that drops out.
    """

    def __init__(self, script, quality="balanced"):
        super().__init__(quality=quality)
        self.script, self.visits, self.requests = script, {}, []
        self.verdicts = None  # if it is a number, only so many more candidates are verified

    @property
    def open_grounder(self):
        index = SimpleNamespace(visit_rows=lambda *_: None)  # nothing is ever indexed
        return SimpleNamespace(warm_up=lambda: None, index=index)

    def prepare(self, queries):
        pass

    def overview(self, files, on_progress, on_visit):
        return [
            as_overview(x, self.visits.get(x.info.path.stem, ()), Coverage(x.header_duration_s))
            for x in files
        ]

    def require_indexed(self, footage, damage, is_kept):
        pass

    def search_recording(self, files, request, listeners):
        return [self.search(x, request, y) for x, y in zip(files, listeners, strict=True)]

    def search(self, footage, request, listener=NO_LISTENER):
        self.requests.append(request)
        tubes, tell = self.script.get(footage.info.path.stem, ()), listener.on_candidate
        for key, tube in enumerate(tubes if tell and self.verdicts is not None else ()):
            tell(key, [replace(tube, verified=False)])
        for key, tube in enumerate(tubes if tell and self.verdicts is not None else ()):
            while self.verdicts == 0:
                listener.on_verifying("candidate", key, len(tubes))
                time.sleep(0.01)
            self.verdicts = self.verdicts and self.verdicts - 1
            tell(key, [tube] * (tube.score >= 0.5))
        found = tuple(tube for tube in tubes if tube.score >= 0.5)
        answers = [
            QueryResult(name, found, thresholds=Thresholds(0.5, 0.1)) for name in request.names
        ]
        return build_result(footage, request, answers, Coverage(footage.header_duration_s))


class Possible(ScriptedSession):
    """Each video also has a possible hit, which lasts all of it."""

    def search(self, *arguments):
        result = super().search(*arguments)
        answer = replace(result.results[0], possible=(helpers.tube(0, 6, UNCHOSEN_BOX, 0.06),))
        return replace(result, results=(answer,))


def until(condition):
    deadline_s = time.monotonic() + 5 * PATIENCE_S
    while not (value := condition()):
        assert time.monotonic() < deadline_s, "it never came to pass"
        time.sleep(0.05)
    return value


class Api(httpx.Client):
    def __init__(self, url):
        base, token = url.split("/?token=")
        headers = {"authorization": f"Bearer {token}"}
        super().__init__(base_url=base, headers=headers, trust_env=False, timeout=PATIENCE_S)
        self.url, self.token = url, token

    def json(self, method, path, body=None, **params):
        response = self.request(method, f"/api/{path}", json=body, params=params)
        assert response.status_code == 200, response.text
        return response.json()

    def search_when(self, key, test):
        return until(lambda: test(search := self.json("GET", f"searches/{key}")) and search)

    def search(self, query="a thing", **asked):
        """Ask, and wait for the end."""
        key = self.json("POST", "searches", {"query": query, **asked})["id"]
        return self.search_when(key, lambda x: x["state"] not in ("waiting", "searching"))

    def export(self, search, kind, folder, **options):
        made = self.json("POST", f"searches/{search['id']}/exports", {"format": kind, **options})
        (path := folder / made["name"]).write_bytes(self.get(made["url"]).content)
        return path


@contextmanager
def served(session, *inputs, output, review=None, port=0):
    with serving(session, [*map(Path, inputs)], Path(output), review, port) as (bench, access):
        (worker := threading.Thread(target=bench.run)).start()
        try:
            with Api(access.url) as api:
                yield api
        finally:
            bench.stop()
            worker.join()


def hits_of(search):
    return [hit for section in search["sections"] for hit in section["hits"]]
