"""Puts the routes together."""

import warnings
from importlib.metadata import version
from pathlib import Path

from fastapi import Depends, FastAPI
from fastapi.middleware import Middleware
from fastapi.responses import FileResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from pydantic.warnings import UnsupportedFieldAttributeWarning

from handloom.client import Client
from handloom.gateway import refusals
from handloom.gateway.access import Guard, Tokens
from handloom.gateway.bodies import SizeLimit
from handloom.gateway.parameters import EncodedPaths
from handloom.gateway.routes import (
    chat,
    controls,
    deployment,
    health,
    history,
    lists,
    runs,
    threads,
)
from handloom.gateway.slow_readers import Builders, InPieces

_CONSOLE = Path(__file__).with_name("console")


def create_app(client: Client, tokens: Tokens) -> FastAPI:
    # FastAPI hides this itself, but not for models that are built when first used, as ours are.
    warnings.filterwarnings("ignore", category=UnsupportedFieldAttributeWarning)
    app = FastAPI(
        title="Handloom",
        version=version("handloom"),
        # Both pages load their scripts from the internet.
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        middleware=[
            Middleware(InPieces),
            Middleware(EncodedPaths),
            Middleware(Guard, tokens),
            Middleware(SizeLimit),
        ],
        exception_handlers=refusals.HANDLERS,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.client, app.state.builders = client, Builders()
    for routes in (runs, lists, threads, controls, history, deployment, chat):
        app.include_router(
            routes.router,
            prefix="/v1",
            # This only describes the token. `Guard` checks it.
            dependencies=[Depends(HTTPBearer(auto_error=False))],
            responses={"4XX": {"model": refusals.Problem}, 503: {"model": refusals.Problem}},
        )
    app.include_router(health.router)
    app.mount("/console", StaticFiles(directory=_CONSOLE))

    @app.get("/", include_in_schema=False)
    async def console() -> FileResponse:
        return FileResponse(_CONSOLE / "index.html")

    return app
