"""Iterative refinement, with the gradient computed beyond double precision.

`numpy.longdouble` is plain float64 on several platforms and has no BLAS. Instead each factor is
cut into slices with so few bits that BLAS multiplies and adds them without any rounding (the
splitting of Ozaki, Ogita, Oishi and Rump), and the slices' products are summed with compensation.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from bench_scratch import linalg
from bench_scratch.inputs import EPSILON, Floats
from bench_scratch.linear.problem import Problem
from bench_scratch.map.solution import Solution

MOST_STEPS = 12
SETTLED = 1e-10
"""A step this small, relative to each weight, leaves an error far below the weight's rounding."""
BLOCK_ENTRIES = 2**15


def refine(problem: Problem, penalty: float, solution: Solution) -> Solution:
    """Newton steps w += (XᵀX + λI)⁻¹(Xᵀr - λw), where r = y - Xw - b on the data as given.

    [w, b] is held as a value and a tail, so that rounding the large weights spoils no small one.
    """
    # The root alone keeps the steps within X's row space. Outside it there is only rounding.
    root, centre = solution.compute_covariance().root, solution.centre
    units = _units(problem)
    value = previous = np.append(solution.weights, solution.intercept)
    tail, previous_length = np.zeros_like(value), math.inf
    for _ in range(MOST_STEPS):
        gradient, residual_sum = _gradient(problem, value, tail, units)
        step = root @ ((gradient - penalty * value[:-1] - centre * residual_sum) @ root)
        step = np.append(step, residual_sum / len(problem.y) - centre @ step)
        length = float(np.abs(units[:-1] * step).max())
        if not length < previous_length:  # The last step did not help.
            value = previous
            break
        previous, previous_length = value, length
        value, tail = _compensated_sum(np.array([value, tail, step]))
        if (np.abs(step) <= SETTLED * (np.abs(value) + EPSILON * units[-1] / units[:-1])).all():
            break
    return replace(solution, weights=value[:-1].copy(), intercept=float(value[-1]))


def _units(problem: Problem) -> Floats:
    """Powers of two that bring each column of [X, 1, y] within ±1 and round nothing."""
    sizes = np.maximum(problem.X.max(axis=0), -problem.X.min(axis=0))
    units: Floats = np.ldexp(1.0, np.frexp(np.append(sizes, (1.0, np.abs(problem.y).max())))[1])
    return units


def _gradient(problem: Problem, value: Floats, tail: Floats, units: Floats) -> tuple[Floats, float]:
    """Xᵀr and Σr (0 without an intercept), with r = [X, 1, y] · [-w, -b, 1]."""
    multipliers, small_multipliers = np.append(-value, 1.0) * units, np.append(-tail, 0.0) * units
    terms = []
    for part in linalg.row_blocks(len(problem.y), len(units), BLOCK_ENTRIES):
        block = np.empty((part.stop - part.start, len(units)))
        block[:, :-2], block[:, -2], block[:, -1] = problem.X[part], 1.0, problem.y[part]
        block /= units
        bits = (53 - max(block.shape).bit_length()) // 2
        slices = _slices(block, 1.0, bits)
        residual, remainder = _compensated_sum(
            np.vstack([_products(slices, multipliers, bits), block @ small_multipliers])
        )
        terms += [_products(slices.transpose(0, 2, 1), residual, bits), remainder @ block]
    total = _compensated_sum(np.vstack(terms))[0] * units
    return total[:-2], float(total[-2]) * problem.fit_intercept


def _slices(values: Floats, bound: float, bits: int) -> Floats:
    """Three arrays that sum to `values`; the first two hold `bits` bits each, below `bound`."""
    slices = np.empty((3, *values.shape))
    rest = values
    for level in (0, 1):
        # Adding a large number and taking it away again rounds to a multiple of its last bit.
        large = math.ldexp(1.5 * bound, 52 - bits * (level + 1))
        np.add(rest, large, out=slices[level])
        slices[level] -= large
        rest = np.subtract(rest, slices[level], out=slices[2])
    return slices


def _products(matrix_slices: Floats, vector: Floats, bits: int) -> Floats:
    """Nine vectors that sum to the matrix times the vector. The large ones are exact."""
    bound = math.ldexp(1.0, math.frexp(np.abs(vector).max())[1])
    products = _slices(vector, bound, bits) @ matrix_slices.transpose(0, 2, 1)
    return products.reshape(9, -1)


def _compensated_sum(terms: Floats) -> tuple[Floats, Floats]:
    """The sum over the first axis, and what rounding it left out, by Knuth's two-sum."""
    running = np.cumsum(terms, axis=0)
    before, after = running[:-1], running[1:]
    added = after - before
    error = ((before - (after - added)) + (terms[1:] - added)).sum(axis=0)
    total = running[-1] + error
    return total, error - (total - running[-1])
