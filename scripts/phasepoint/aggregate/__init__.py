"""Turn the traces of a run into vectors and slice times."""
