"""Each module here is a case: a docstring, `COLUMNS`, and `run(rig)`, which yields the rows of its table."""
