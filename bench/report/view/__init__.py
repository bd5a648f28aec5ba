"""What is shown of a run, however large it is. Every statistic comes from `bench.analysis`."""

from bench.report.view.problem import MOST_DRAWN, MOST_TABULATED, Problem
from bench.report.view.run import View
from bench.report.view.trends import Sweep, Trend

__all__ = ["MOST_DRAWN", "MOST_TABULATED", "Problem", "Sweep", "Trend", "View"]
