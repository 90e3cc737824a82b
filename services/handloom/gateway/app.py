"""Puts the routes together."""

import pkgutil
import warnings
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

from fastapi import Depends, FastAPI
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import FileResponse, JSONResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from pydantic.warnings import UnsupportedFieldAttributeWarning

from handloom.client import Client
from handloom.gateway import refusals, routes
from handloom.gateway.access import Guard, Rule, allow
from handloom.gateway.bodies import SizeLimit
from handloom.gateway.identity.tokens import Tokens
from handloom.gateway.parameters import EncodedPaths
from handloom.gateway.slow_readers import Builders, InPieces

_CONSOLE = Path(__file__).with_name("console")


def create_app(client: Client, tokens: Tokens) -> FastAPI:
    # FastAPI hides this itself, but not for models that are built when first used, as ours are.
    warnings.filterwarnings("ignore", category=UnsupportedFieldAttributeWarning)
    app = FastAPI(
        title="Handloom",
        version=version("handloom"),
        # FastAPI's own route has no access rule, and its pages load scripts from the internet.
        openapi_url=None,
        redirect_slashes=False,
        exception_handlers=refusals.HANDLERS,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.client, app.state.builders = client, Builders()
    # The last to be added is the first to see a request.
    app.add_middleware(SizeLimit)
    app.add_middleware(Guard, app, client, tokens)
    app.add_middleware(EncodedPaths)
    if origins := client.settings.cors_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=origins,
            allow_methods=["*"],
            allow_headers=["*"],
            expose_headers=["*"],
        )
    app.add_middleware(InPieces)
    _add_route_modules(app)
    app.mount("/console", allow(Rule.PUBLIC)(StaticFiles(directory=_CONSOLE)))

    @app.get("/", include_in_schema=False)
    @allow(Rule.PUBLIC)
    async def console() -> FileResponse:
        return FileResponse(_CONSOLE / "index.html")

    @app.get("/openapi.json", include_in_schema=False)
    @allow(Rule.PUBLIC)
    async def description() -> JSONResponse:
        return JSONResponse(app.openapi())

    return app


def _add_route_modules(app: FastAPI) -> None:
    for found in pkgutil.iter_modules(routes.__path__):
        module = import_module(f"{routes.__name__}.{found.name}")
        if router := getattr(module, "router", None):
            app.include_router(
                router,
                prefix="/v1",
                # This only describes the token. `Guard` checks it.
                dependencies=[Depends(HTTPBearer(auto_error=False))],
                responses={"4XX": {"model": refusals.Problem}, 503: {"model": refusals.Problem}},
            )
        if install := getattr(module, "install", None):
            install(app)
