"""Several runs, and published scores, as one run. `joining` decides, and `writing` then writes."""
