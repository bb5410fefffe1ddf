"""Studies: their files, the runs that they call for, and the report."""
