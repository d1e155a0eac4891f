"""The loader of schemes. Each imports torch, so it is loaded when it is first used."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

from gaussmarker.schemes.catalogue import LOCATIONS

if TYPE_CHECKING:
    from gaussmarker.schemes.scheme import Scheme


def scheme(name: str, version: int = 1) -> "Scheme":
    return resolve_name(LOCATIONS[name, version])
