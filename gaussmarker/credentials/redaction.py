"""The assertions to redact from a parent's credentials before a new file carries them along.

A camera or an editor signs its thumbnail, which is the picture unmarked, and its EXIF, which holds
a location and serial numbers. C2PA lets a later signer remove those, and the rest stays valid.
"""

import json
import re

import c2pa

from gaussmarker._common.files import Content, opened
from gaussmarker.credentials import binding, offline, origin

# By the start of their labels: what C2PA forbids to redact, history, authors and terms of use.
_KEPT = (
    "c2pa.actions",
    "c2pa.hash",
    "c2pa.ingredient",
    "c2pa.icon",
    "c2pa.time-stamp",
    "c2pa.certificate-status",
    "c2pa.ai-disclosure",
    "c2pa.training-mining",
    "cawg.training-mining",
    "cawg.identity",
    "stds.schema-org.CreativeWork",
    binding.LABEL,
    origin.LABEL,
    origin.FIRST_LABEL,
)
# In C2PA 1, an ingredient's thumbnail and data lie outside the assertions, which link to them.
_DATA_BOX = re.compile(r'"self#jumbf=([^"]*?)(c2pa\.databoxes/[^"]+)"')


def redactions(parent: Content) -> list[str] | None:
    """Their URIs, in all of its manifests. None if its credentials cannot be taken apart."""
    try:
        with (
            offline.context() as context,
            opened(parent) as file,
            c2pa.Reader(file, context=context) as reader,
        ):
            manifests = json.loads(reader.detailed_json())["manifests"]
    except (c2pa.C2paError.ManifestNotFound, c2pa.C2paError.NotSupported):
        return []
    except Exception:  # A manifest is anyone's data, in any shape.
        return None
    found: set[str] = set()
    for label, manifest in manifests.items():
        root = f"self#jumbf=/c2pa/{label}/"
        for name, assertion in manifest["assertion_store"].items():
            if not name.startswith(_KEPT):
                found.add(f"{root}c2pa.assertions/{name}")
            if name.startswith("c2pa.ingredient"):
                links = _DATA_BOX.findall(json.dumps(assertion))
                found.update(root + box for owner, box in links if owner in ("", f"/c2pa/{label}/"))
    return sorted(found)
