"""Audit whether a vision-language model recognises a film, after DIS-CO (Duarte et al., 2025)."""

from typing import TYPE_CHECKING

from gaussmarker.lazy import exports

if TYPE_CHECKING:
    from disco.answers import read_answers
    from disco.audit import Audit
    from disco.experiment import run_experiment
    from disco.frames import extract_frames
    from disco.models import open_model
    from disco.movietection import import_movietection
    from disco.probes import Probes
    from disco.report import write_comparison, write_report
    from disco.runs import Run
    from disco.verdicts import score
    from disco.works import Work, read_works

__all__ = [
    "Audit",
    "Probes",
    "Run",
    "Work",
    "extract_frames",
    "import_movietection",
    "open_model",
    "read_answers",
    "read_works",
    "run_experiment",
    "score",
    "write_comparison",
    "write_report",
]
__getattr__ = exports(
    __name__,
    {
        "Audit": "audit",
        "Probes": "probes",
        "Run": "runs",
        "Work": "works",
        "extract_frames": "frames",
        "import_movietection": "movietection",
        "open_model": "models",
        "read_answers": "answers",
        "read_works": "works",
        "run_experiment": "experiment",
        "write_comparison": "report",
        "score": "verdicts",
        "write_report": "report",
    },
)
