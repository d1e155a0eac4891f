"""Optional dependencies, and what to tell a user who lacks one."""

from importlib.metadata import requires


def remedy(extra: str) -> str:
    """It names the extra's own packages, which works however gaussmarker was installed."""
    listed = (line.partition(";") for line in requires("gaussmarker") or [])
    packages = " ".join(f"'{name.strip()}'" for name, _, when in listed if extra in when)
    return f"add the {extra} extra with `pip install {packages}`"
