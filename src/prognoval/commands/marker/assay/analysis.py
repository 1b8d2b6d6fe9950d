"""Runs the comparison of two assays, or the stress test."""

from prognoval.commands.marker.assay.config import AssayConfig
from prognoval.commands.marker.assay.paired_analysis import (
    PairedAssayAnalysis,
    analyze_paired_assays,
)
from prognoval.commands.marker.assay.stress_test import (
    StressTestAnalysis,
    StressTestSpec,
    run_stress_test,
)
from prognoval.core.progress import ProgressCallback
from prognoval.core.report import Report
from prognoval.models.kinds import Model

type AssayAnalysis = PairedAssayAnalysis | StressTestAnalysis


def analyze(data: object, config: AssayConfig, progress: ProgressCallback) -> AssayAnalysis:
    """Return the result of whichever analysis `config` specifies."""
    if isinstance(config.spec, StressTestSpec):
        return run_stress_test(data, config.spec, progress)
    return analyze_paired_assays(data, config.spec, progress)


def get_converted_model(
    analysis: AssayAnalysis, config: AssayConfig, report: Report
) -> Model | None:
    """Return the model for the new assay, if there is one."""
    return analysis.converted_model if isinstance(analysis, PairedAssayAnalysis) else None
