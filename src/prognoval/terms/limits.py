"""Limits on the size of a term. Together they bound the work for each patient."""

MAX_CHARACTERS = 2_000
MAX_TOKENS = 400
MAX_DEPTH = 40
MAX_KNOTS = 20
MAX_DEGREE = 10
MAX_ORDER = 20
MAX_COLUMNS = 100
MAX_TERMS = 50_000
MAX_VARIABLES = 200
# A term's size and depth after its variables have been substituted.
MAX_EXPANDED_NODES = 5_000
MAX_EXPANDED_DEPTH = 100
# The nodes of all of a model's terms, times its worked patients.
MAX_MODEL_NODES = 200_000
MAX_LIST_CHARACTERS = 1_000_000
