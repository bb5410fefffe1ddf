"""The report: answers in words, tables and figures, drawn from a study's stored results."""
