"""The label of AI origin, which a file's XMP and its credentials both give."""

from typing import NamedTuple

from gaussmarker._common.files import Content
from gaussmarker._common.pictures import Picture
from gaussmarker.credentials import read_credentials
from gaussmarker.credentials.statements import EDITED_BY_A_MODEL, MADE_BY_A_MODEL
from gaussmarker.issuing.metadata import Metadata, metadata_of

SOURCE_TYPE = "Iptc4xmpExt:DigitalSourceType"
LABEL_NAMES = SOURCE_TYPE, "Iptc4xmpExt:AISystemUsed", "Iptc4xmpExt:AISystemVersionUsed"
UNSIGNED = (
    "Its Content Credentials do not hold for a changed file, so the copy lacks them; "
    "sign the copy to carry them along."
)


class Labelled(NamedTuple):
    """A copy's metadata, and the IPTC source type of what the named model did to its picture."""

    metadata: Metadata
    source_type: str | None


def _source_type(stated: str | None) -> str:
    """A named model made all of a picture, unless its source says that something else had a part."""
    if not stated or stated.rstrip("/").rpartition("/")[2].startswith("trainedAlgorithmic"):
        return MADE_BY_A_MODEL
    return stated if stated.endswith("compositeSynthetic") else EDITED_BY_A_MODEL


def labelled(
    picture: Picture,
    file: Content,
    choice: str,
    model: str | None,
    version: str | None,
    is_edit: bool,
    signs: bool,
) -> Labelled:
    """With no `model`, what the source's credentials say of AI goes into the XMP, which outlasts them."""
    metadata, said = metadata_of(picture, choice), read_credentials(file)
    if said.state != "absent" and not signs:
        metadata.notes.append(UNSIGNED)
    source_type = None
    label: tuple[str | None, ...]
    if model:
        own = metadata if choice != "none" else metadata_of(picture, "rights")
        stated = said.source_type or own.xmp.get(SOURCE_TYPE)
        source_type = EDITED_BY_A_MODEL if is_edit else _source_type(stated)
        label = source_type, model, version
    elif said.generated and choice != "none" and not metadata.xmp.get(SOURCE_TYPE):
        label = said.source_type, said.generator, said.model_version
    else:
        return Labelled(metadata, None)
    metadata.xmp.keep(lambda name, _: name not in LABEL_NAMES)
    for name, text in zip(LABEL_NAMES, label, strict=True):
        if text:
            metadata.xmp.set(name, [text])
    return Labelled(metadata, source_type)
