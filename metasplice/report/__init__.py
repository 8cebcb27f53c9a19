"""One offline HTML page. Imports no torch."""

from metasplice.report.page import write_report

__all__ = ["write_report"]
