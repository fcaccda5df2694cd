"""The report: one self-contained HTML page on a model."""

from torch_nary.report.page import render_report, write_report

__all__ = ["render_report", "write_report"]
