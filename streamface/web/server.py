"""Serves the page on loopback.

Every path begins with a random token, and there is no cookie for another site to ride on.
"""

import secrets
import socket
import threading
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import Annotated, Any

from streamface.errors import OutputError, StreamfaceError, UsageError, missing_extra
from streamface.events import Observer
from streamface.settings import Settings
from streamface.sinks.pictures import media_type
from streamface.sinks.store.database import Database
from streamface.sinks.store.forgetting import names_in
from streamface.sinks.store.sink import EXPIRE_EVERY_S
from streamface.web.editing import MAX_UPLOAD_BYTES, Editor
from streamface.web.sightings import MAX_ID, Decision, Filters, Sightings

try:
    import fastapi
    import uvicorn
    from fastapi import Body, FastAPI, HTTPException, Query, Request, Response
    from fastapi.concurrency import run_in_threadpool
    from fastapi.responses import JSONResponse, PlainTextResponse, RedirectResponse
    from fastapi.staticfiles import StaticFiles
except ImportError:
    raise missing_extra("streamface review", "web") from None

USUAL_PORT = 8470
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; base-uri 'none'; form-action 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}

Number = Annotated[int, fastapi.Path(ge=0, le=MAX_ID)]


def _found(value: Any) -> Any:
    if not value:
        raise HTTPException(404, "it is no longer there")
    return value


def _picture(picture: bytes | None) -> Response:
    return Response(_found(picture), media_type=media_type(picture or b""))


def _sighting_routes(database: Database, *, can_edit: bool) -> fastapi.APIRouter:
    routes, sightings = fastapi.APIRouter(), Sightings(database)

    @routes.get("/state")
    def state() -> Any:
        return {
            "revision": database.revision,
            "sources": sightings.sources(),
            "can_edit": can_edit,
            "keep_days": database.keep_days,
        }

    @routes.get("/people")
    def people() -> Any:
        return names_in(database)

    @routes.get("/sightings")
    def page(filters: Annotated[Filters, Query()]) -> Any:
        return JSONResponse(sightings.page(filters))

    @routes.get("/timeline")
    def timeline(filters: Annotated[Filters, Query()]) -> Any:
        return sightings.timeline(filters)

    @routes.get("/sightings/{number}")
    def one(number: Number) -> Any:
        return _found(sightings.one(number))

    @routes.get("/sightings/{number}/{name}")
    def picture(number: Number, name: str) -> Response:
        return _picture(sightings.picture(number, name))

    @routes.put("/sightings/{number}/decision")
    def decide(number: Number, decision: Annotated[Decision, Body(embed=True)]) -> Any:
        return _found(sightings.decide(number, decision))

    @routes.post("/undo")
    def undo() -> Any:
        return {"sighting": sightings.undo()}

    @routes.get("/decisions")
    def decisions() -> Any:
        return sightings.log()

    return routes


def _watchlist_routes(editor: Editor) -> fastapi.APIRouter:
    routes = fastapi.APIRouter()

    @routes.get("")
    def people() -> Any:
        return JSONResponse(editor.people())

    @routes.get("/{key}")
    def thumbnail(key: str) -> Response:
        return _picture(editor.thumbnail(key))

    @routes.post("")
    async def add(person: str, request: Request) -> Any:
        if int(request.headers.get("content-length", MAX_UPLOAD_BYTES + 1)) > MAX_UPLOAD_BYTES:
            raise HTTPException(413, f"a photo can be at most {MAX_UPLOAD_BYTES // 10**6} MB")
        await run_in_threadpool(editor.add, person, await request.body())
        return True

    @routes.delete("")
    def remove(person: str, key: str | None = None) -> Any:
        return _found(editor.remove(person, key))

    return routes


def make_app(database: Database, editor: Editor | None, token: str) -> FastAPI:
    # FastAPI would hand each request, with the token and people's names, to any OpenTelemetry that is set up here.
    app = FastAPI(openapi_url=None, telemetry={"tracing": False, "metrics": False, "logs": False})
    app.include_router(_sighting_routes(database, can_edit=editor is not None), prefix=f"/{token}/api")
    if editor:
        app.include_router(_watchlist_routes(editor), prefix=f"/{token}/api/watchlist")
    app.get(f"/{token}")(lambda: RedirectResponse(f"{token}/"))
    app.mount(f"/{token}", StaticFiles(directory=Path(__file__).parent / "static", html=True))

    @app.exception_handler(StreamfaceError)
    def explain(_: Request, error: StreamfaceError) -> Response:
        return JSONResponse({"detail": str(error)}, 400 if isinstance(error, UsageError) else 500)

    @app.middleware("http")
    async def guard(request: Request, proceed: Callable[[Request], Awaitable[Response]]) -> Response:
        path, headers = request.scope["path"], request.headers
        is_foreign = headers.get("sec-fetch-site", "none") not in ("same-origin", "none")
        if not secrets.compare_digest(path[1:].partition("/")[0].encode(errors="replace"), token.encode()):
            response: Response = PlainTextResponse("Open the address that `streamface review` printed.", 403)
        # Only our own page can set a header of its own, since no other origin is ever granted a preflight.
        elif (is_foreign and "/api/" in path) or (
            request.method not in ("GET", "HEAD") and "x-streamface" not in headers
        ):
            response = PlainTextResponse("Only the review page itself may do that.", 403)
        else:
            response = await proceed(request)
        response.headers.update(HEADERS)
        return response

    return app


def _listen(port: int | None) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return _listen(0)
        raise UsageError(f"cannot listen on port {port}: {error.strerror}") from None


def serve(
    store: Path, settings: Settings, port: int | None, observer: Observer, announce: Callable[[str], None]
) -> None:
    editor = Editor(settings.watchlist, settings, observer) if settings.watchlist else None
    token, over = secrets.token_urlsafe(24), threading.Event()
    with closing(Database(store)) as database, _listen(port) as listener:

        def keep_expiring() -> None:
            while not over.wait(EXPIRE_EVERY_S):
                with suppress(OutputError):
                    database.expire()

        database.expire()
        threading.Thread(target=keep_expiring, daemon=True).start()
        announce(f"http://127.0.0.1:{listener.getsockname()[1]}/{token}/")
        config = uvicorn.Config(
            make_app(database, editor, token), log_level="error", access_log=False, timeout_graceful_shutdown=2
        )
        try:
            uvicorn.Server(config).run([listener])
        finally:
            over.set()
