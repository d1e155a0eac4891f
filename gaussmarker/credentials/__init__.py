"""C2PA Content Credentials: sign generated files, and read anyone's. See docs/credentials.md."""

from typing import TYPE_CHECKING

from gaussmarker.lazy import exports

if TYPE_CHECKING:
    from gaussmarker.credentials.binding import Binding
    from gaussmarker.credentials.certificates import Trust
    from gaussmarker.credentials.claims import Credentials
    from gaussmarker.credentials.reading import read_credentials
    from gaussmarker.credentials.signing import Signer
    from gaussmarker.credentials.trial_chain import create_test_chain

__all__ = ["Binding", "Credentials", "Signer", "Trust", "create_test_chain", "read_credentials"]
__getattr__ = exports(
    __name__,
    {
        "Binding": "binding",
        "Credentials": "claims",
        "Signer": "signing",
        "Trust": "certificates",
        "create_test_chain": "trial_chain",
        "read_credentials": "reading",
    },
)
