"""From stored errors to estimates and verdicts."""
