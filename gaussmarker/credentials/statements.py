"""The manifests that we write, as c2pa-python takes them."""

from collections.abc import Sequence
from typing import Any

from gaussmarker.credentials import binding as bindings, origin as origins
from gaussmarker.credentials.binding import Binding
from gaussmarker.credentials.origin import Origin

SOURCE_TYPES = "http://cv.iptc.org/newscodes/digitalsourcetype/"
MADE_BY_A_MODEL = f"{SOURCE_TYPES}trainedAlgorithmicMedia"
EDITED_BY_A_MODEL = f"{SOURCE_TYPES}compositeWithTrainedAlgorithmicMedia"

# The library turns this label into the hashed link that an action must have to its ingredient.
PARENT = {"relationship": "parentOf", "label": "parent"}


def manifest(
    origin: Origin,
    binding: Binding | None,
    source_type: str | None,
    *,
    opened: bool,
    redacted: Sequence[str] = (),
) -> dict[str, Any]:
    """`source_type` is IPTC's term for what a model did, if one did anything.

    C2PA wants the first action to be `created`, or else `opened` with a `PARENT` ingredient.
    """
    facts = origins.to_assertion(origin)
    when = {"when": facts["created"]}
    actions: list[dict[str, Any]] = []
    if opened:
        actions.append({"action": "c2pa.opened", "parameters": {"ingredientIds": ["parent"]}})
    for uri in redacted:
        redaction = {"action": "c2pa.redacted", "reason": "c2pa.PII.present"}
        actions.append(redaction | {"parameters": {"redacted": uri}})
    if source_type:
        action: dict[str, Any] = {
            "action": "c2pa.edited" if opened else "c2pa.created",
            "digitalSourceType": source_type,
        }
        if "model" in facts:
            version = {"version": facts["model_version"]} if "model_version" in facts else {}
            action["softwareAgent"] = {"name": facts["model"], **version}
        actions.append(action | when)
    assertions: dict[str, Any] = {"c2pa.actions.v2": {"actions": actions}, origins.LABEL: facts}
    if binding:
        actions.append({"action": "c2pa.watermarked.bound"} | when)
        assertions[bindings.LABEL] = bindings.to_assertion(binding)
    return {
        "claim_generator_info": [{"name": "gaussmarker"}],
        "redactions": list(redacted) or None,
        # A created assertion is the signer's own statement; others are merely passed along.
        "assertions": [
            {"label": label, "data": data, "created": True} for label, data in assertions.items()
        ],
    }
