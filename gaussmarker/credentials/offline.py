"""The settings under which c2pa-python runs. It ignores misspelt ones, so tests hold each effect."""

from typing import Any

import c2pa

from gaussmarker.credentials.certificates import Trust

# Extended key usages that the library signs with, but accepts on reading only when told to.
PURPOSES = (
    "1.3.6.1.4.1.62558.2.1",  # C2PA claim signing
    "1.3.6.1.5.5.7.3.36",  # Document signing
    "1.3.6.1.4.1.311.76.59.1.9",  # Microsoft's C2PA signing
)

# By default the library fetches what a file names. Either of these keeps it from a remote manifest.
NO_FETCHING: dict[str, Any] = {"remote_manifest_fetch": False, "ocsp_fetch": False}
NO_HOSTS: dict[str, Any] = {"allowed_network_hosts": [], "decode_identity_assertions": False}

# The same roots vouch for signers, and for the time stamps that outlast a signer's certificate.
_VOUCHED_FOR = "manifest", "tsa"


def context(trust: Trust | None = None) -> c2pa.Context:
    """A new context for each use, so that threads and forked processes share no native state."""
    roots = trust.pem if trust else ""
    anchors = [{"trust_kind": kind, "trust_anchors": roots} for kind in _VOUCHED_FOR if roots]
    return c2pa.Context.from_dict(
        {
            "verify": NO_FETCHING,
            "core": NO_HOSTS,
            "trust": {"trust_config": "\n".join(PURPOSES), "anchors": anchors},
            "builder": {"thumbnail": {"enabled": False}},
        }
    )
