"""The HTTP routes. docs/serve.md describes each one."""

import base64
import hashlib
import json
from dataclasses import asdict, dataclass, fields
from typing import Annotated, Any, TypeVar

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, HTMLResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from artstvg_cli.core.text import one_line
from artstvg_cli.core.validation import MALFORMED, explain, validated
from artstvg_cli.errors import ArtstvgError, UsageError, explained
from artstvg_cli.outputs.page.html import page_html, script_of
from artstvg_cli.outputs.review.files import VERSION
from artstvg_cli.workbench.downloads import Order
from artstvg_cli.workbench.errors import NotFoundError, TooLargeError
from artstvg_cli.workbench.examples import Picked
from artstvg_cli.workbench.guard import Access, Guard
from artstvg_cli.workbench.history import Asked
from artstvg_cli.workbench.media import MEDIA_TYPES, playback
from artstvg_cli.workbench.workbench import Workbench


@dataclass(frozen=True)
class _Looked:
    hits: frozenset[str] | None = None  # each is "section/hit"; None means all


T = TypeVar("T", Asked, Order, Picked, _Looked)
_MAX_BODY_BYTES = 200 * 10**6


def _json(value: Any, status: int = 200) -> Response:
    """As ASCII, since a file's name need not be valid Unicode."""
    return Response(json.dumps(value), status, media_type="application/json")


async def _body(request: Request) -> bytes:
    data = bytearray()
    async for part in request.stream():
        data += part
        if len(data) > _MAX_BODY_BYTES:
            raise TooLargeError(f"a request is limited to {_MAX_BODY_BYTES // 10**6} MB")
    return bytes(data)


Body = Annotated[bytes, Depends(_body)]


def _parsed(body: bytes) -> Any:
    """Whatever its content type is, so that a plain `curl -d` works."""
    try:
        return json.loads(body)
    except (ValueError, RecursionError) as error:
        raise UsageError("the request's body is not JSON") from error


def _as(kind: type[T], body: bytes) -> T:
    """Refuse an unknown field, or a misspelt `spotlight` would give clips that hide no one."""
    try:
        value = validated(kind, data := _parsed(body))
        if unknown := data.keys() - {field.name for field in fields(kind)}:
            raise ValueError(f"there is no field {min(unknown)[:40]!r}")
    except MALFORMED as error:
        raise UsageError(explain(error)) from error
    return value


def create_app(bench: Workbench, access: Access) -> FastAPI:
    app = FastAPI(openapi_url=None)  # its pages of documentation would fetch from the network
    app.add_middleware(Guard, access=access)
    for add_routes in _add_errors, _add_page, _add_videos, _add_searches, _add_pins, _add_review:
        add_routes(app, bench)
    return app


def _add_errors(app: FastAPI, _: Workbench) -> None:
    def answer(_: Request, error: Exception) -> Response:
        status, message = getattr(error, "status", 400), str(error)
        if isinstance(error, HTTPException):
            status, message = error.status_code, error.detail
        elif isinstance(error, RequestValidationError):
            message = f"{error.errors()[0]['loc'][-1]}: {error.errors()[0]['msg']}"
        elif isinstance(error, OSError):
            status, message = 500, explained(error)
        return _json({"error": one_line(message)}, status)

    for kind in ArtstvgError, OSError, HTTPException, RequestValidationError, ClientDisconnect:
        app.add_exception_handler(kind, answer)


def _add_page(app: FastAPI, bench: Workbench) -> None:
    page, script = page_html("serve"), hashlib.sha256(script_of("serve").encode()).digest()
    policy = (
        f"default-src 'none'; script-src 'sha256-{base64.b64encode(script).decode()}'; "
        "style-src 'unsafe-inline'; img-src 'self' data: blob:; media-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    )

    @app.get("/")
    def get_page() -> Response:
        return HTMLResponse(page, headers={"content-security-policy": policy})

    @app.get("/api/status")
    def get_status() -> Response:
        return _json(bench.status())


def _add_videos(app: FastAPI, bench: Workbench) -> None:
    library = bench.library

    @app.get("/api/videos")
    def get_videos() -> Response:
        videos = [item.to_json() for item in library.without_renamed()]
        return _json({"videos": videos, "errors": library.folder_errors})

    @app.get("/api/videos/{key}/visits")
    def get_visits(key: str) -> Response:
        return _json(bench.overviews.section(library.get(key))[0])

    @app.get("/api/videos/{key}/visits/{visit}/thumbnail")
    def get_visit_thumbnail(key: str, visit: str) -> Response:
        return Response(bench.visit_thumbnail(key, visit), media_type="image/jpeg")

    @app.get("/api/videos/{key}/playback")
    def get_playback(key: str, footage: str) -> Response:
        return _json(playback(library.source(library.get(key), footage)))

    @app.get("/api/videos/{key}/file")
    def get_file(key: str, footage: str) -> Response:
        if not playback(info := library.source(library.get(key), footage))["direct"]:
            raise NotFoundError("this video is played in pieces")
        return FileResponse(info.path, media_type=MEDIA_TYPES[info.path.suffix.lower()])

    @app.get("/api/videos/{key}/pieces/{number}")
    def get_piece(key: str, number: int, footage: str, duration: float) -> Response:
        info = library.source(library.get(key), footage)
        return FileResponse(bench.media.piece(info, footage, duration, number))


def _add_searches(app: FastAPI, bench: Workbench) -> None:
    @app.get("/api/plan")
    def get_plan(query: str) -> Response:
        return _json(bench.plan(query))

    @app.post("/api/pictures")
    def post_picture(body: Body, name: str = "picture") -> Response:
        return _json({"like": bench.examples.add_picture(name, body)})

    @app.post("/api/examples")
    def post_example(body: Body) -> Response:
        return _json({"like": bench.examples.add(_as(Picked, body))})

    @app.get("/api/searches")
    def get_searches() -> Response:
        new = {pin["id"]: pin["new"] for pin in bench.pinned()}
        searches = [
            {"id": key, "at": x.at, **asdict(x.asked), "pinned": key in new, "new": new.get(key, 0)}
            for key, x in bench.history.searches.items()
        ]
        return _json({"searches": searches})

    @app.post("/api/searches")
    def post_search(body: Body) -> Response:
        return _json(bench.search_json(bench.ask(_as(Asked, body))))

    @app.get("/api/searches/{key}")
    def get_search(key: str, since: str = "") -> Response:
        return _json(bench.search_json(bench.job(key), since))

    @app.post("/api/searches/{key}/cancel")
    def cancel_search(key: str) -> Response:
        bench.cancel(job := bench.job(key))
        return _json(bench.search_json(job))

    @app.get("/api/searches/{key}/thumbnails/{video}/{hit}")
    def get_thumbnail(key: str, video: str, hit: str) -> Response:
        return Response(bench.thumbnail(bench.job(key), video, hit), media_type="image/jpeg")

    @app.get("/api/searches/{key}/example")
    def get_example(key: str) -> Response:
        return Response(bench.example_picture(bench.job(key)), media_type="image/jpeg")

    @app.post("/api/searches/{key}/exports")
    def post_export(key: str, body: Body) -> Response:
        made, warnings = bench.export(bench.job(key), _as(Order, body))
        name = bench.downloads.get(made).name
        return _json({"name": name, "url": f"/api/exports/{made}", "warnings": warnings})

    @app.get("/api/exports/{key}")
    def get_export(key: str) -> Response:
        return FileResponse(path := bench.downloads.get(key), filename=path.name)


def _add_pins(app: FastAPI, bench: Workbench) -> None:
    @app.put("/api/searches/{key}/pin")
    def put_pin(key: str) -> Response:
        bench.pin(bench.job(key))
        return _json({"pinned": bench.pinned()})

    @app.delete("/api/searches/{key}/pin")
    def delete_pin(key: str) -> Response:
        bench.unpin(key)
        return _json({"pinned": bench.pinned()})

    @app.post("/api/searches/{key}/seen")
    def post_seen(key: str, body: Body) -> Response:
        bench.mark_seen(bench.job(key), _as(_Looked, body or b"{}").hits)
        return _json({"pinned": bench.pinned()})


def _add_review(app: FastAPI, bench: Workbench) -> None:
    @app.get("/api/review")
    def get_review() -> Response:
        revision, decisions = bench.review.revision, bench.review.read()
        return _json({"review": VERSION, "decisions": [*decisions.values()], "revision": revision})

    @app.patch("/api/review")
    def patch_review(body: Body) -> Response:
        if not isinstance(patches := _parsed(body), list):
            raise UsageError("give a list of decisions")
        before, after = bench.review.patch(patches, bench.open_results())
        return _json({"previous": before, "revision": after})
