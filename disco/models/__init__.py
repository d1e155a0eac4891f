"""Vision-language models behind one small interface. A provider is imported when it is used."""

from disco.models.interface import BatchModel, Model, Question, Reply
from gaussmarker.errors import ModelError

__all__ = ["DEFAULT_MODEL", "BatchModel", "Model", "Question", "Reply", "open_model"]

# Open and ungated, large enough to know films, and of the architecture that our tests run.
DEFAULT_MODEL = "hf:HuggingFaceM4/Idefics3-8B-Llama3"


def open_model(
    spec: str = DEFAULT_MODEL,
    *,
    base_url: str | None = None,
    per_minute: float | None = None,
    timeout: float = 120,
) -> Model:
    """Name a model as `hf:NAME_OR_DIR` or `openai:NAME`. The keywords are for the second kind."""
    provider, _, name = spec.partition(":")
    if provider == "openai" and name:
        from disco.models.hosted import HostedModel

        return HostedModel(name, base_url=base_url, per_minute=per_minute, timeout=timeout)
    if provider != "hf" or not name:
        raise ModelError(
            f"The model {spec!r} has no provider; write hf:NAME_OR_DIR or openai:NAME."
        )
    if base_url:
        raise ModelError(
            f"{spec} runs here and takes no base URL; write openai:{name} for a server."
        )
    from disco.models.local import LocalModel

    return LocalModel(name)
