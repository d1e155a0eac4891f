"""What a server is started with: the options of `gaussmarker serve` and `gaussmarker app`."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gaussmarker.schemes.detector import RestorerChoice


@dataclass(frozen=True)
class ServerSettings:
    host: str
    port: int
    token: str | None = field(repr=False)
    partners: Path | None
    public: bool
    public_manifests: bool
    rate: int
    image_mb: int
    concurrency: int
    keys: list[Path]
    ledger: str | None = field(repr=False)
    originals: list[Path]
    model: str | None
    loading: dict[str, Any]  # The keywords of `LazyPipeline`.
    restorer: RestorerChoice
    certificate: Path | None
    signing_key: Path | None
    trust: list[Path]

    @property
    def marks(self) -> bool:
        """Whether anyone can have a picture marked."""
        return bool(self.token)


@dataclass(frozen=True)
class AppSettings(ServerSettings):
    model: str
    login: tuple[str, str] | None = field(repr=False)
    link_token: str | None = field(repr=False)  # If there is neither a login nor `public`.
    video_mb: int
    browser: bool
    data: Path
    steps: int | None
    vlms: list[str]
    base_url: str | None
    vlm_file: Path | None = None

    @property
    def marks(self) -> bool:
        return bool(self.token) or not self.public
