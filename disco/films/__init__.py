"""Made-up films as real video files, whose titles, scenes, cuts, fades and credits are known."""

from typing import TYPE_CHECKING

from gaussmarker.lazy import exports

if TYPE_CHECKING:
    from disco.films.camera import Camera
    from disco.films.render import render_film
    from disco.films.script import Film, Shot, Span, plan_film

__all__ = ["Camera", "Film", "Shot", "Span", "plan_film", "render_film"]
__getattr__ = exports(
    __name__,
    {
        "Camera": "camera",
        "Film": "script",
        "Shot": "script",
        "Span": "script",
        "plan_film": "script",
        "render_film": "render",
    },
)
