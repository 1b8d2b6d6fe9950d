"""Types of option values that are also used below the `config` layer."""

from typing import Literal

type ClassLabel = str | float | bool
"""A value that identifies a class of a column, such as the event."""
type Smoother = Literal["spline", "lowess"]
type CensoringRule = Literal["auto", "marginal", "conditional"]
"""The model behind inverse probability of censoring weights."""
type RegressionKind = Literal[
    "logistic", "multinomial", "ordinal", "linear", "cox", "weibull", "cause_specific", "fine_gray"
]
type SelectionMethod = Literal["backward", "forward", "subsets"]
type LearnerOutput = Literal["risk", "score"]
type DesignKind = Literal[
    "bootstrap", "632plus", "kfold", "loo", "random", "split", "temporal", "centres"
]
"""The resampling design of an internal validation."""

DEFAULT_SPECIFICITY_RANGE = (0.8, 1.0)
