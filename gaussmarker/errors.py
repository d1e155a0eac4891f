"""Failures that a user can mend. Each message is one sentence with the cause and the remedy."""

from importlib.metadata import requires


class UserError(ValueError):
    """An expected failure: commands print it without a traceback and exit with code 2."""


class KeyFileError(UserError):
    """A key cannot be read, written or used as asked."""


class ImageError(UserError):
    """A picture cannot be read, searched or marked.

    Attributes:
        cause: Why not, and the remedy.
        source: The file's name, if it has one.
        action: What cannot be done to it.
    """

    def __init__(self, cause: str, source: str | None = None, action: str = "read") -> None:
        super().__init__(cause, source, action)
        self.cause, self.source, self.action = cause, source, action

    def __str__(self) -> str:
        return f"Cannot {self.action} {self.source or 'the image'}: {self.cause}."

    def of(self, source: str | None) -> "ImageError":
        """The same failure, told of a file by another name."""
        return ImageError(self.cause, source, self.action)


class ModelError(UserError):
    """A model is missing or unsupported, or cannot serve the request."""


class RestorerError(UserError):
    """A restorer or a checkpoint is damaged, or was made for something else."""


class LedgerError(UserError):
    """A ledger cannot be opened, read or written."""


class CredentialsError(UserError):
    """A certificate or its key cannot be used."""


class TimeStampError(CredentialsError):
    """A time stamp server gave no time stamp. Trying again later may help."""


class PartnersError(UserError):
    """A partners file cannot be read."""


class ClusterError(UserError):
    """A scheduler or its workers cannot be reached, or cannot do the job."""


def unusable_file(error: OSError) -> UserError:
    where = error.filename or "a file"
    return UserError(f"Cannot use {where}: {error.strerror or error}; check the path and the disk.")


class MarkWarning(UserWarning):
    """Something was replaced or is untested. The message is one sentence."""


def missing_extra(extra: str) -> str:
    """The remedy. It names the extra's own packages, which works however gaussmarker was installed."""
    listed = (line.partition(";") for line in requires("gaussmarker") or [])
    packages = " ".join(f"'{name.strip()}'" for name, _, when in listed if extra in when)
    return f"add the {extra} extra with `pip install {packages}`"
