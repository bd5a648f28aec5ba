"""Suite -> cells, each with its seeds and its key. Every check comes before any fit."""

from bench.plan.cells import Cell, Plan, Runner, Variant
from bench.plan.planning import make_plan

__all__ = ["Cell", "Plan", "Runner", "Variant", "make_plan"]
