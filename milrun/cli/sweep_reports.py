"""A sweep's report and its page, as the commands ask for them."""

from milrun.report.comparison.document import render_comparison, write_sweep_page

__all__ = ["render_comparison", "write_sweep_page"]
