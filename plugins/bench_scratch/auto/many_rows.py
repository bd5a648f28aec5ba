"""The members for a table that is too large for exact inference.

A local process finds the detail, and projected blends the broad effects, which take rows from all
over the table to measure. The last sites are held out in turn.
"""

from __future__ import annotations

import numpy as np

from bench_scratch.auto.framings import Framing
from bench_scratch.auto.local import Nearby
from bench_scratch.auto.members import Candidate
from bench_scratch.auto.priors import MOST_LEARNING_SITES, blended, sparse_linear
from bench_scratch.auto.projected import project
from bench_scratch.auto.screening import Screen

MOST_HELD_OUT = 2000
CENTRES = 400
PROJECTED_SITES = 4000, 40_000
"""The least and the most. With the most, the error of 400 coefficients is 1% of the noise."""
MOST_PROJECTED_VALUES = 5_000_000


def approximate_candidates(framings: list[Framing]) -> list[Candidate]:
    warped = framings[-1]
    n, m = warped.sites.X.shape
    held_out = min(n // 2, MOST_HELD_OUT)
    used = slice(-int(np.clip(MOST_PROJECTED_VALUES // m, *PROJECTED_SITES)), None)
    sites = warped.viewed(used)
    screen = Screen.of(sites[:-held_out])
    nearby = Nearby.of(warped, screen.shortlist, sites[:-held_out])
    errors = nearby.leave_one_out(sites[-held_out:])
    found = [Candidate.of("local", warped.warp, (nearby,), errors)]
    for framing in framings:
        sites, view = framing.viewed(used), framing.view
        blend = blended(
            sites[:MOST_LEARNING_SITES], view, screen, nearby.weights, framing.views.is_graded
        )
        kinds = {"linear": (sparse_linear(sites[:-held_out], view), 1), "blend": (blend, CENTRES)}
        for kind, (covariance, centres) in kinds.items():
            posterior = project(covariance, sites, centres, held_out)
            errors = posterior.leave_one_out(sites[-held_out:])
            found.append(Candidate.of(f"{framing.name} {kind}", framing.warp, (posterior,), errors))
    return found
