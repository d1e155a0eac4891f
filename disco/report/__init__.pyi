from .formats import FILTERS as FILTERS
from .page import Report as Report
from .writing import write_comparison as write_comparison, write_report as write_report
