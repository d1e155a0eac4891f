"""The page and the API as one app. Only `gaussmarker app` imports this, and with it Gradio."""

import os
import shlex
from importlib.resources import files

import gradio as gr
from fastapi import FastAPI

from gaussmarker_app.http.api import create_api
from gaussmarker_app.http.guard import RequestGuard
from gaussmarker_app.http.login import REMEMBER_PLACE, Login
from gaussmarker_app.http.page_guard import PageGuard
from gaussmarker_app.services.workspace import Workspace
from gaussmarker_app.settings import AppSettings
from gaussmarker_app.tabs import page


def _examples(settings: AppSettings, root: str) -> dict[str, str]:
    """For /gradio_api/info. Gradio's own call a route that is closed, with a URL that is refused."""
    verify, login, auth = f"-F file=@image.png {shlex.quote(f'{root}/v1/verify')}", "", ""
    if settings.login:
        user = settings.login[0]
        login = (
            f"curl -c cookies.txt --data-urlencode {shlex.quote(f'username={user}')} "
            f'--data-urlencode "password=$PASSWORD" {shlex.quote(f"{root}/login")}\n'
        )
        verify, auth = f"-b cookies.txt {verify}", f", auth=({user!r}, password)"
    elif settings.link_token:
        verify, auth = f'--oauth2-bearer "$TOKEN" {verify}', ', auth=("", token)'
    python = (
        "from gradio_client import Client, handle_file\n\n"
        f"client = Client({root!r}, analytics_enabled=False, download_files=False{auth})\n"
        'print(client.predict(handle_file("image.png"), api_name="/verify"))'
    )
    return {"bash": f"{login}curl {verify}", "python": python}


def create_app(space: Workspace) -> RequestGuard:
    settings = space.settings
    os.environ["GRADIO_TEMP_DIR"] = str(space.scratch.uploads)
    vars(gr.routes)["generate_code_snippets"] = lambda name, info, root, **_: _examples(
        settings, root
    )
    outer = FastAPI(openapi_url=None)
    login = Login(settings) if settings.login or settings.link_token else None
    if login:
        outer.include_router(login.router)
    blocks, routers = page.build(space)
    for router in routers:
        outer.include_router(router)
    beside = files("gaussmarker_app.tabs")
    # With no `max_file_size`: the page would state it in other units, and refuse a whole batch.
    mounted = gr.mount_gradio_app(
        outer,
        blocks,
        "",
        auth_dependency=login.user_of if login else None,
        theme=page.theme(),
        css=beside.joinpath("style.css").read_text(encoding="utf-8"),
        head=REMEMBER_PLACE
        + f"<script>{beside.joinpath('panel.js').read_text(encoding='utf-8')}</script>",
        footer_links=[],
        run_history=False,
        show_error=False,
        enable_monitoring=False,
        ssr_mode=False,
        mcp_server=False,
        pwa=False,
    )
    return RequestGuard(
        create_api(space, login),
        PageGuard(mounted, settings, space.scratch.uploads, login),
        hosts={settings.host, "localhost"} if settings.link_token else None,
    )
