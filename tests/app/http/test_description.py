"""The OpenAPI description, held against the server by schemathesis."""

import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings, strategies as st
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from tests.app.http.calling import BEARER

ROUTES = {
    "GET /openapi.json",
    "GET /v1/health",
    "GET /v1/manifests/{manifestId}",
    "GET /v1/matches/byBinding",
    "GET /v1/records/{id}",
    "GET /v1/services/supportedAlgorithms",
    "POST /v1/mark",
    "POST /v1/matches/byBinding",
    "POST /v1/matches/byContent",
    "POST /v1/verdict",
    "POST /v1/verify",
}
CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]


def test_it_lists_every_route(owner):
    paths = owner.get("/openapi.json").json()["paths"]
    assert {f"{method.upper()} {path}" for path in paths for method in paths[path]} == ROUTES


@pytest.mark.parametrize("route", sorted(ROUTES - {"GET /openapi.json"}))
def test_no_request_gets_a_server_error_or_an_undescribed_answer(owner, route):
    schema = schemathesis.openapi.from_dict(owner.get("/openapi.json").json())
    method, path = route.split()
    modes = schemathesis.GenerationMode if "/health" not in path and "/services" not in path else []
    operation = schema[path][method]
    cases = st.one_of([operation.as_strategy(each) for each in modes] or [operation.as_strategy()])

    @settings(max_examples=12, suppress_health_check=list(HealthCheck))
    @given(cases)
    def check(case):
        case.call_and_validate(
            app=owner.app, base_url="http://127.0.0.1", headers=BEARER, checks=CHECKS
        )

    check()
