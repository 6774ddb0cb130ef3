"""The former home of `sweep_document`."""

from milrun.report.views import sweep_document as sweep_document
