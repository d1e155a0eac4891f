import pytest


@pytest.fixture(scope="module", autouse=True)
def _without_the_users_settings():
    with pytest.MonkeyPatch.context() as patch:
        for name in "HOME", "LEDGER", "TIME_STAMP_URL":
            patch.delenv(f"GAUSSMARKER_{name}", raising=False)
        yield
