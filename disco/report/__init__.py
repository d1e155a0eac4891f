"""A run as one self-contained HTML page, with its figures beside it as JSON and CSV."""

from typing import TYPE_CHECKING

from gaussmarker.lazy import exports

if TYPE_CHECKING:
    from disco.report.formats import FILTERS
    from disco.report.page import Report
    from disco.report.pictures import preview
    from disco.report.writing import write_comparison, write_report

__all__ = ["FILTERS", "Report", "preview", "write_comparison", "write_report"]
__getattr__ = exports(
    __name__,
    {
        "FILTERS": "formats",
        "Report": "page",
        "preview": "pictures",
        "write_comparison": "writing",
        "write_report": "writing",
    },
)
