"""What a validated manifest store says. It is c2pa-python's JSON, and its text is anyone's."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from gaussmarker.credentials import origin, statements
from gaussmarker.credentials.binding import LABEL, from_assertion
from gaussmarker.credentials.claims import Credentials

Json = dict[str, Any]

MAX_TEXT = 200

# IPTC digital source types, and C2PA's one addition.
_GENERATED = {
    "trainedAlgorithmicMedia",
    "trainedAlgorithmicData",
    "compositeWithTrainedAlgorithmicMedia",
    "compositedWithTrainedAlgorithmicMedia",  # As C2PA's guidance spells it.
    "compositeSynthetic",
}
_CAPTURED = {"digitalCapture", "computationalCapture", "compositeCapture"}
_STAMPED = {"timeStamp.validated", "timeStamp.trusted"}


def summarise(store: Json, signature: Json) -> Credentials:
    """An edit inherits its original's claims; a picture pasted in can only make it generated."""
    lineage = _history(store, parents_only=True)
    origins = [action for manifest in lineage for action in _actions(manifest)]
    by_models = [
        action
        for manifest in _history(store, parents_only=False)
        for action in _actions(manifest)
        if _source_type(action) in _GENERATED
    ]
    creations = [action for action in origins if action.get("action") == "c2pa.created"]
    agents = [
        *(action.get("softwareAgent") for action in by_models or creations),
        *lineage[0].get("claim_generator_info", []),
        lineage[0].get("claim_generator"),
    ]
    bindings = (from_assertion(data) for each in lineage for data in _data(each, LABEL))
    certificate = signature.get("certificateInfo", {})
    stated = map(origin.from_assertion, _data(lineage[0], origin.LABEL, origin.FIRST_LABEL))
    own = next(filter(None, stated), origin.Origin())
    ingredients = lineage[0].get("ingredients", [])
    results = store.get("validation_results", {}).get("activeManifest", {})
    passed = {status["code"] for status in results.get("success", [])}
    stamp = lineage[0].get("signature_info", {}).get("time") if _STAMPED & passed else None
    return Credentials(
        "trusted" if store["validation_state"] == "Trusted" else "valid",
        signer=_holder(certificate.get("subject", {})),
        issuer=_holder(certificate.get("issuer", {})),
        generated=bool(by_models),
        captured=not by_models and any(_source_type(each) in _CAPTURED for each in creations),
        generator=next(filter(None, map(_name, agents)), None),
        binding=next(filter(None, bindings), None),
        provider=_name(own.provider),
        model_version=_name(own.model_version),
        created=own.created,
        record_id=_name(own.record_id),
        time_stamp=datetime.fromisoformat(stamp).astimezone(UTC) if stamp else None,
        time_stamp_trusted="timeStamp.trusted" in passed,
        derived=any(each.get("relationship") == "parentOf" for each in ingredients),
        source_type=_whole_source_type(origins, by_models),
    )


def _whole_source_type(origins: list[Json], by_models: list[Json]) -> str | None:
    """A picture is wholly a model's only if nothing in its own history says otherwise."""
    stated = [_source_type(action) for action in origins if "digitalSourceType" in action]
    if not by_models:
        return _name(statements.SOURCE_TYPES + stated[0]) if stated else None
    if stated and all(each.startswith("trainedAlgorithmic") for each in stated):
        return statements.MADE_BY_A_MODEL
    return statements.EDITED_BY_A_MODEL


def failures(validated: Json) -> list[tuple[str, str]]:
    """The status codes and reasons against a store or an ingredient, other than an unknown root."""
    results = validated.get("validation_results", {})
    own = results.get("activeManifest", {}).get("failure", validated.get("validation_status", []))
    statuses = list(own)
    for delta in results.get("ingredientDeltas", []):  # Its own ingredients have been altered.
        statuses += delta.get("validationDeltas", {}).get("failure", [])
    found = ((status["code"], status.get("explanation") or "") for status in statuses)
    return [(code, reason) for code, reason in found if code != "signingCredential.untrusted"]


def _history(store: Json, *, parents_only: bool) -> list[Json]:
    """The active manifest, then its ingredients' manifests, nearest first.

    A store is valid even if an ingredient's credentials were not, so those are left out here.
    """
    labels = [store["active_manifest"]]
    for label in labels:
        for ingredient in store["manifests"][label].get("ingredients", []):
            source = ingredient.get("active_manifest")
            wanted = not parents_only or ingredient.get("relationship") == "parentOf"
            new = source in store["manifests"] and source not in labels
            if wanted and new and not failures(ingredient):
                labels.append(source)
    return [store["manifests"][label] for label in labels]


def _data(manifest: Json, *labels: str) -> list[Any]:
    """The assertions of one kind, whatever their version or instance number."""
    assertions = manifest.get("assertions", [])
    return [each.get("data") for each in assertions if each["label"].startswith(labels)]


def _actions(manifest: Json) -> Iterator[Json]:
    """Each action, filled in from the templates and the list of agents that it may refer to."""
    for data in _data(manifest, "c2pa.actions"):
        if not isinstance(data, dict):
            continue
        templates = {template.get("action"): template for template in data.get("templates", [])}
        agents = dict(enumerate(data.get("softwareAgents", [])))
        for own in data.get("actions", []):
            action = templates.get("*", {}) | templates.get(own.get("action"), {}) | own
            yield {"softwareAgent": agents.get(action.get("softwareAgentIndex"))} | action


def _source_type(action: Json) -> str:
    return str(action.get("digitalSourceType")).rpartition("/")[2]


def _holder(name: Json) -> str | None:
    parts = dict.fromkeys(str(name[part]) for part in ("CN", "O") if name.get(part))
    return _name(", ".join(parts))


def _name(agent: object) -> str | None:
    text = agent.get("name") if isinstance(agent, dict) else agent
    if not isinstance(text, str):
        return None
    text = text if len(text) <= MAX_TEXT else f"{text[: MAX_TEXT - 1]}…"
    return "".join(char if char.isprintable() else " " for char in text).strip() or None
