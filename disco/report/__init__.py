"""A run as one self-contained HTML page, with its figures beside it as JSON and CSV."""

from typing import TYPE_CHECKING

from gaussmarker.lazy import exports

if TYPE_CHECKING:
    from disco.report.writing import write_comparison, write_report

__all__ = ["write_comparison", "write_report"]
__getattr__ = exports(__name__, {"write_comparison": "writing", "write_report": "writing"})
