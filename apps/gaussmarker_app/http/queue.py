"""Pictures wait their turn on disk, so that memory does not grow with the number of callers."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

from fastapi import Request, UploadFile
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from gaussmarker_app.http import errors
from gaussmarker_app.http.access import check_picture_size, is_stranger
from gaussmarker_app.services.backend import Backend
from gaussmarker_app.services.limits import MOST_WAITING
from gaussmarker_app.services.verify import count_every_image

T = TypeVar("T")


class PictureQueue:
    """First come, first served, with `--concurrency` at work."""

    def __init__(self, backend: Backend) -> None:
        self._backend, self._present = backend, 0
        self._workers = asyncio.Semaphore(backend.settings.concurrency)

    async def run(self, request: Request, file: UploadFile, work: Callable[[bytes], T]) -> T:
        """Nothing is done for a caller who has left, and a refusal costs none of their rate."""
        settings = self._backend.settings
        check_picture_size(file.size or 0, settings)
        if self._present >= settings.concurrency + MOST_WAITING:
            raise errors.unavailable(
                f"{MOST_WAITING} pictures are waiting; try again in {errors.RETRY_SECONDS} seconds."
            )
        if is_stranger(request):
            limit, account = request.state.image_rate
            limit.spend(account)

        def worked() -> T:
            data = file.file.read()
            if is_stranger(request):
                count_every_image(data, *request.state.image_rate)
            return work(data)

        self._present += 1
        try:
            async with self._workers:
                if await request.is_disconnected():
                    raise ClientDisconnect
                await file.seek(0)
                return await run_in_threadpool(worked)
        finally:
            self._present -= 1
