from ._common.discovery import find_images as find_images
from .bench.dry_run import dry_run as dry_run, try_copies as try_copies
from .bench.runner import run_bench as run_bench
from .credentials import Signer as Signer, Trust as Trust
from .errors import (
    ClusterError as ClusterError,
    CredentialsError as CredentialsError,
    ImageError as ImageError,
    KeyFileError as KeyFileError,
    LedgerError as LedgerError,
    MarkWarning as MarkWarning,
    ModelError as ModelError,
    RestorerError as RestorerError,
    TimeStampError as TimeStampError,
    UserError as UserError,
)
from .generation.checkup import check as check
from .generation.files import generate_files as generate_files
from .generation.marker import Marker as Marker
from .issuing.copies import mark_files as mark_files
from .issuing.results import MarkError as MarkError, SavedImage as SavedImage, Unmarked as Unmarked
from .ledger import Ledger as Ledger, Record as Record
from .pipelines.packing import register_latents as register_latents
from .reports.evidence import write_report as write_report
from .schemes.dispatch import embed as embed, train as train
from .schemes.keys import Key as Key
from .schemes.paper.importing import import_key as import_key
from .types import Pose as Pose, Reading as Reading
from .verification.decide import detect as detect
from .verification.results import (
    FileResult as FileResult,
    ImageReading as ImageReading,
    Summary as Summary,
)
from .verification.scanning.running import run_scan as run_scan
from .verification.scanning.settings import Scan as Scan
from .verification.verifier import Verifier as Verifier
