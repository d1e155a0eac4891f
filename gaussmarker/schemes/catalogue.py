"""The schemes that exist, by name and version, and where each one's code is."""

LOCATIONS = {
    ("pilot", 1): "gaussmarker.schemes.pilot.v1.scheme:SCHEME",
    ("pilot", 2): "gaussmarker.schemes.pilot.v2.scheme:SCHEME",
    ("paper", 1): "gaussmarker.schemes.paper.scheme:SCHEME",
}


def versions(name: str) -> list[int]:
    return sorted(version for known, version in LOCATIONS if known == name)
