"""From stored predictions to metrics. It needs no model."""
