"""One repeat's rows: drawn or split, given decoys, and prepared for every regressor alike."""
