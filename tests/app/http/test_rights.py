"""Every route that a server has, Gradio's too, is called with every kind of token.

The routes are read from the running apps, so one that is added, by us or by Gradio, must be
closed or be given its line here.
"""

import re
from contextlib import closing, contextmanager
from types import SimpleNamespace

import pytest
from fastapi.routing import iter_route_contexts
from starlette.responses import Response
from starlette.routing import Mount
from starlette.testclient import TestClient

from gaussmarker._common.partners import add_partner, revoke_partner
from gaussmarker_app.services.scratch import swept_scratch
from gaussmarker_app.services.workspace import Workspace
from gaussmarker_app.settings import AppSettings
from tests.app.http.calling import PROMPT, query_for
from tests.app.servers import LOGIN, TOKEN
from tests.support import LATENT

LINK = "the-token-of-the-link"
METHODS = "GET", "POST", "PUT", "DELETE"
OPEN = {"/v1/health", "/openapi.json"}
PUBLIC = OPEN | {"/v1/verify", "/v1/verdict", "/v1/services/supportedAlgorithms"}
READER = PUBLIC | {"/v1/matches/byContent", "/v1/matches/byBinding", "/v1/manifests/{manifestId}"}
OPERATOR = READER | {"/v1/mark", "/v1/records/{id}"}
ENTRANCES = {"/", "/login", "/logout"}
# Of Gradio's routes, all that a visitor who has been let in may reach.
GRADIOS = re.compile(
    r"/(config|theme\.css|favicon\.ico|manifest\.json|(assets|static|svelte)/x"
    r"|gradio_api/(app_id|info|upload|upload_progress|queue/(join|data)|heartbeat/x))?"
)
# What each server lets each caller do in the API. A caller who is not named has only `OPEN`.
RIGHTS = {
    "serve": {"operator": OPERATOR, "partner": PUBLIC},
    "serve, no token": {"nobody": PUBLIC, "partner": PUBLIC},
    "serve, public": {"operator": OPERATOR, "partner": PUBLIC, "nobody": PUBLIC},
    "app": {"operator": OPERATOR, "partner": PUBLIC, "link": READER, "session": READER},
    "app, login": {"operator": OPERATOR, "partner": PUBLIC, "session": READER},
    "app, public": {"operator": OPERATOR, "partner": PUBLIC, "nobody": PUBLIC},
    "app, public, login": {"operator": OPERATOR, "partner": PUBLIC, "session": PUBLIC},
}


def paths_of(app, above=""):
    for route in iter_route_contexts(app.routes):
        if isinstance(route.original_route, Mount) and hasattr(route.app, "routes"):
            yield from paths_of(route.app, above + route.path)
        else:
            yield above + route.path_format


def client_of(server):
    """It leaves out Gradio's start-up, since no call is to be run."""

    async def app(scope, receive, send):
        await (server.app if scope["type"] == "http" else server.app._api)(scope, receive, send)

    return TestClient(app, "http://127.0.0.1")


@contextmanager
def app_of(settings, mode, folder):
    from gaussmarker_app.mounting import create_app

    has_login = "login" in mode
    more = {"model": str(LATENT), "video_mb": 1, "browser": False, "steps": 1, "base_url": None}
    settings = AppSettings(
        **vars(settings) | more,
        login=LOGIN if has_login else None,
        link_token=None if has_login or settings.public else LINK,
        data=folder / "data",
        vlms=["openai:unasked"],
    )
    with (
        pytest.MonkeyPatch.context() as patch,
        swept_scratch() as scratch,
        closing(Workspace(settings, scratch)) as space,
    ):
        patch.setenv("GRADIO_TEMP_DIR", "")  # So that it is put back.
        yield create_app(space)


@pytest.fixture(
    scope="module",
    params=[
        pytest.param(mode, marks=[pytest.mark.system] if "app" in mode else []) for mode in RIGHTS
    ],
)
def server(request, start, tmp_path_factory):
    """Its mode, its ASGI app, and the headers of each kind of caller."""
    mode, folder = request.param, tmp_path_factory.mktemp("rights")
    tokens = {name: add_partner(folder / "partners", name, 1000) for name in ("partner", "revoked")}
    revoke_partner(folder / "partners", "revoked")
    tokens |= {"operator": TOKEN, "link": LINK, "empty": ""}
    callers = {name: {"Authorization": f"Bearer {token}"} for name, token in tokens.items()}
    callers["nobody"] = {}
    token = None if "no token" in mode else TOKEN
    alone = start(partners=folder / "partners", public="public" in mode, token=token)
    if "app" not in mode:
        yield SimpleNamespace(mode=mode, app=alone.app, callers=callers)
        return
    with app_of(alone.backend.settings, mode, folder) as app:
        if mode != "app, public":
            form = {"username": LOGIN[0], "password": LOGIN[1] if "login" in mode else LINK}
            cookie = TestClient(app, "http://127.0.0.1").post("/login", data=form).headers
            callers["session"] = {"Cookie": cookie["Set-Cookie"].partition(";")[0]}
            callers["forged"] = {"Cookie": callers["session"]["Cookie"] + "x"}
        yield SimpleNamespace(mode=mode, app=app, callers=callers)


@pytest.fixture(scope="module")
def calls(owner, issued):
    """For each route of the API, a request that the operator gets through with."""
    record, file = issued.records[0], issued.stripped[0]
    [manifest] = owner.backend.ledger.manifest_ids([record.id])
    marking = {"files": {"file": b"no picture"}, "data": {"payload": "01"}}
    return {
        "/v1/verify": ("POST", {}, {"files": {"file": file}}),
        "/v1/verdict": ("POST", {}, {"files": {"file": file}}),
        "/v1/mark": ("POST", {}, marking),
        "/v1/matches/byContent": ("POST", {}, {"content": file}),
        "/v1/matches/byBinding": ("GET", {}, {"params": query_for(record)}),
        "/v1/manifests/{manifestId}": ("GET", {"manifestId": manifest}, {}),
        "/v1/records/{id}": ("GET", {"id": record.id}, {}),
        **dict.fromkeys([*OPEN, "/v1/services/supportedAlgorithms"], ("GET", {}, {})),
    }


def test_no_caller_goes_beyond_its_rights_in_the_api(server, calls, owner, issued, monkeypatch):
    reading = owner.backend.verifier.verify(issued.stripped[0])
    monkeypatch.setattr(type(owner.backend.verifier), "verify", lambda *_, **__: reading)
    with client_of(server) as client:
        for caller, headers in server.callers.items():
            rights = RIGHTS[server.mode].get(caller, OPEN)
            for path in set(paths_of(server.app._api)):
                route = path if path in calls else f"/v1{path}"  # C2PA's have two spellings.
                method, values, more = calls[route]
                answer = client.request(method, path.format(**values), headers=headers, **more)
                allowed = {422 if route == "/v1/mark" else 200} if route in rights else {401, 403}
                assert answer.status_code in allowed, (caller, path, answer.text)
                if not rights >= READER:
                    assert not re.search(f"{PROMPT}|Lovelace|{issued.key.id}", answer.text)


def test_no_caller_goes_beyond_its_rights_on_the_page(server, monkeypatch):
    async def noting(scope, receive, send):
        reached.add(scope["path"])
        await Response()(scope, receive, send)

    if "app" not in server.mode:
        assert server.app._page is server.app._api
        return
    guard, reached = server.app._page, set()
    routes = set(paths_of(guard._app))
    paths = {re.sub(r"\{.*?\}", "x", each) for each in routes} | {f"/results/verified/{32 * '0'}"}
    paths |= {f"/{each}/x" for each in ("assets", "static")} | {f"/at-{16 * '0'}/config"}
    assert {"/gradio_api/file=x", "/gradio_api/proxy=x", "/gradio_api/queue/join"} <= paths
    monkeypatch.setattr(guard, "_app", noting)
    with client_of(server) as client:
        for caller, headers in server.callers.items():
            reached.clear()
            for path in paths:
                for method in METHODS:
                    client.request(method, path, headers=headers, content=b"{}")
            is_inside = caller in ("link", "session") and caller in RIGHTS[server.mode]
            if is_inside or server.mode == "app, public":
                assert {"/config", "/gradio_api/upload"} <= reached
                theirs = {each for each in reached - ENTRANCES if not each.startswith("/results/")}
                assert [each for each in theirs if not GRADIOS.fullmatch(each)] == [], caller
            else:
                assert reached == ENTRANCES - {"/"}, caller
    if "public" in server.mode:
        assert not [each for each in routes if re.match("/results/(?!verified/)", each)]
