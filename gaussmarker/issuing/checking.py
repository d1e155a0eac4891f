"""Check the mark in the encoded file, and write it into the pixels if it is under the margin."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL.Image import Image

from gaussmarker._common.decoding import PictureFile, causes_named
from gaussmarker._common.files import Content
from gaussmarker._common.pictures import Look, Values, is_blank
from gaussmarker._common.video.clip import Clip, Frame
from gaussmarker.errors import ImageError
from gaussmarker.issuing.drafts import Draft, Mark, Terms
from gaussmarker.issuing.encoding import Encoder
from gaussmarker.issuing.results import MarkIn
from gaussmarker.issuing.video import measuring
from gaussmarker.issuing.video.blending import Blender
from gaussmarker.issuing.video.encoding import ClipEncoder
from gaussmarker.ledger.fingerprint import Moments
from gaussmarker.schemes import registry
from gaussmarker.schemes.change import Change
from gaussmarker.schemes.detector import RestorerChoice
from gaussmarker.schemes.keys import Key
from gaussmarker.schemes.scheme import PixelScheme
from gaussmarker.verification.verifier import Verifier

# A smaller picture has too few cells to hold a mark that is not seen.
MIN_SIDE = 128
# A frame's change is worked out at this size.
FRAME_SIDE = 1024
BLACK = (
    "An image came out black and carries no mark, since a safety checker withheld it or half "
    "precision overflowed; try another seed or prompt, or float32."
)
BLANK = "it is blank, so it has nothing to hold a mark or to hide one; leave it out"
FAINT = "Its mark is read, but is under the margin and may not survive edits: {}."
WOULD_BE_SEEN = "a stronger one would be seen; use a larger or more detailed picture"
COMPRESSED = "compression weakens it; give a higher quality, or choose png"
TOO_WEAK = "its strength is under 1; give a greater strength"
TOP_UPS_OFF = "top-ups are off; turn them on"


@dataclass(frozen=True)
class Checked:
    """An encoded file, with the look and the mark of each of its pages."""

    file: Content
    looks: list[Look]
    marks: Sequence[Mark | None]
    mark_in: MarkIn | None
    problem: str | None = None
    psnr: float | None = None
    moments: Moments | None = None


def why_unfit(look: Look) -> str | None:
    """Why no mark can be written into a page's pixels, and the remedy."""
    if min(look.size) < MIN_SIDE:
        return (
            f"at {look.size} it is too small to hold a mark; "
            f"give a picture of at least {MIN_SIDE} pixels a side"
        )
    if is_blank(look.shown):
        return BLANK
    return None


def _encoded(
    encoder: Encoder, changes: Sequence[Change | None]
) -> tuple[bytes, list[Look], float | None]:
    file = encoder.encode([each.levels if each else None for each in changes])
    copy = PictureFile(file).decode(all_pages=True)
    return file, [page.look for page in copy.pages], encoder.psnr(copy) if any(changes) else None


@dataclass(frozen=True)
class Checker:
    """A mark that can be read with no model is handed out only if it is read, or if top-ups are off."""

    key: Key
    verifier: Verifier
    restorer: RestorerChoice
    terms: Terms

    def check(
        self, batch: Sequence[tuple[Draft, Encoder | ClipEncoder]]
    ) -> Iterator[Checked | ImageError]:
        """The changes of all that need one are worked out together, as suits a GPU."""
        outcomes: list[Checked | ImageError | None] = []
        for draft, encoder in batch:
            try:
                with causes_named(draft.name, "mark"):
                    if isinstance(encoder, ClipEncoder):
                        outcomes.append(self._of_clip(draft, encoder))
                    else:
                        outcomes.append(self._unchanged(draft, encoder))
            except ImageError as error:
                outcomes.append(error)
        due = [draft for (draft, _), outcome in zip(batch, outcomes, strict=True) if not outcome]
        changes = iter(self.changes(due))
        for (draft, encoder), outcome in zip(batch, outcomes, strict=True):
            try:
                with causes_named(draft.name, "mark"):
                    if outcome is None:
                        assert isinstance(encoder, Encoder)
                        outcome = self._changed(draft, encoder, next(changes))
            except ImageError as error:
                outcome = error
            yield outcome

    def changes(self, drafts: Sequence[Draft]) -> list[list[Iterator[Change] | None]]:
        """For each page of each draft that has a mark, ever stronger changes."""
        views, marks = [], []
        for draft in drafts:
            for page, mark in zip(draft.picture.pages, draft.marks, strict=True):
                if mark:
                    view = page.look.view
                    views.append(
                        view.convert("L" + "A" * page.has_alpha) if page.mode == "L" else view
                    )
                    marks.append(mark)
        if not marks:
            return []
        scheme, terms = self._scheme(marks[0]), self.terms
        options = {"strength": terms.strength, "device": terms.device, "restorer": self.restorer}
        found = iter(scheme.changes(views, self.key, marks, **options))
        return [[next(found) if mark else None for mark in draft.marks] for draft in drafts]

    def reads(self, shown: Image, mark: Mark) -> bool:
        if mark.version > 1:
            return self._scheme(mark).reads(shown, self.key, mark, self.restorer)
        reading = self.verifier.verify_version(shown, mark.version, self.key)
        return reading is None or reading.marked

    def meets_margin(self, shown: Image, mark: Mark) -> bool:
        if mark.version > 1:
            return self._scheme(mark).meets_margin(shown, self.key, mark, self.restorer)
        return self.reads(shown, mark)

    def _scheme(self, mark: Mark) -> PixelScheme:
        scheme = registry.scheme(self.key.scheme, mark.version)
        assert isinstance(scheme, PixelScheme)
        return scheme

    def _unchanged(self, draft: Draft, encoder: Encoder) -> Checked | None:
        """The file with its pixels as they are, or None if they are to be changed."""
        mark, look = draft.mark, draft.picture.pages[0].look
        is_black = not draft.is_finished and look.view.getbbox() is None
        if mark is None or is_black:
            return replace(self._plain(encoder, None), problem=BLACK if is_black else None)
        obstacle = why_unfit(look) if self.terms.top_up else TOP_UPS_OFF
        if mark.version == 1:
            obstacle = "version 1 is never topped up; use another seed, or more steps"
        is_sound = mark.in_noise and self.meets_margin(look.shown, mark)
        if not (is_sound or obstacle):
            return None
        plain = self._plain(encoder, mark)
        if is_sound and plain.looks[0].pixels_sha256 != look.pixels_sha256:
            is_sound = self.meets_margin(plain.looks[0].shown, mark)
        if is_sound:
            return plain
        return self._under_the_margin(plain, mark, obstacle) if obstacle else None

    def _plain(self, encoder: Encoder, mark: Mark | None) -> Checked:
        file, looks, _ = _encoded(encoder, [None])
        if mark and mark.in_noise:
            return Checked(file, looks, [mark], "noise")
        return Checked(file, looks, [None], None)

    def _under_the_margin(self, plain: Checked, mark: Mark, obstacle: str) -> Checked:
        if mark.in_noise and self.reads(plain.looks[0].shown, mark):
            return replace(plain, problem=FAINT.format(obstacle))
        if self.terms.top_up:
            raise ImageError(f"its mark cannot be read, and {obstacle}")
        return replace(plain, problem=f"Its mark cannot be read: {obstacle}.")

    def _changed(
        self, draft: Draft, encoder: Encoder, changes: Sequence[Iterator[Change] | None]
    ) -> Checked:
        """Each page gets the first of its changes that is sound in the file, or else its last."""
        marked = {index: mark for index, mark in enumerate(draft.marks) if mark}
        where: MarkIn = "both" if marked[0].in_noise else "pixels"
        chosen: list[Change | None] = [None] * len(changes)
        wanting, faint, obstacle = list(marked), None, WOULD_BE_SEEN
        while True:
            stronger = {index: next(changes[index] or iter([]), None) for index in wanting}
            if not any(stronger.values()):
                break
            chosen = [stronger.get(index) or change for index, change in enumerate(chosen)]
            file, looks, psnr = _encoded(encoder, chosen)
            unread = [i for i, mark in marked.items() if not self.reads(looks[i].shown, mark)]
            weak = [
                index
                for index, mark in marked.items()
                if index not in unread
                and not (encoder.keeps_a_change and chosen[index].meets_margin)  # type: ignore[union-attr]
                and not self.meets_margin(looks[index].shown, mark)
            ]
            if not unread and not weak:
                return Checked(file, looks, draft.marks, where, None, psnr)
            obstacle = self.obstacle(encoder, chosen[(unread + weak)[0]])
            if not unread:
                faint = Checked(file, looks, draft.marks, where, FAINT.format(obstacle), psnr)
            # Where the codec took nothing, the change was as strong as was allowed.
            wanting = unread if encoder.keeps_a_change else unread + weak
        if faint:
            return faint
        if marked[0].in_noise:
            return self._under_the_margin(self._plain(encoder, marked[0]), marked[0], obstacle)
        which = f"the mark of page {wanting[0] + 1}" if len(changes) > 1 else "its mark"
        raise ImageError(f"{which} cannot be read, and {obstacle}")

    def measured(self, copy: Clip, mark: Mark) -> measuring.Measured:
        return measuring.measured(copy, self.verifier.frame_readers()[0], mark)

    def _blender(self, clip: Clip, mark: Mark, strength: float) -> Blender:
        options = {"strength": strength, "device": self.terms.device, "restorer": self.restorer}

        def change_of(frame: Frame) -> Values:
            view = clip.view(frame, FRAME_SIDE)
            return self._scheme(mark).frame_change(view, self.key, mark, **options)

        return Blender(clip, change_of)

    def _of_clip(self, draft: Draft, encoder: ClipEncoder) -> Checked:
        """It is encoded again for as long as it misses the margin and more can be done."""
        clip, mark = encoder.clip, draft.mark
        assert mark
        with TemporaryDirectory() as folder:
            path = draft.working or Path(folder, "copy")
            for strength, factor in encoder.attempts(self.terms.strength):
                blender = self._blender(clip, mark, strength)
                copy = encoder.write(blender, path, factor)
                found = self.measured(copy, mark)
                if found.meets_margin:
                    break
            if not found.is_read:
                raise ImageError(f"its mark cannot be read, and {self.clip_obstacle}")
            problem = None if found.meets_margin else FAINT.format(self.clip_obstacle)
            file, psnr = draft.working or path.read_bytes(), measuring.psnr(clip, copy)
        looks = [draft.picture.pages[0].look]
        return Checked(file, looks, [mark], "pixels", problem, psnr, blender.moments)

    @property
    def clip_obstacle(self) -> str:
        if self.terms.strength < 1:
            return TOO_WEAK
        return (
            "compression weakens it; give a higher quality" if self.terms.quality else WOULD_BE_SEEN
        )

    def obstacle(self, encoder: Encoder, change: Change | None) -> str:
        """Why the file that holds a change is under the margin, and the remedy."""
        if change and change.meets_margin and not encoder.keeps_a_change:
            return COMPRESSED
        return TOO_WEAK if self.terms.strength < 1 else WOULD_BE_SEEN
