"""Type aliases for NumPy arrays."""

import numpy as np
from numpy.typing import NDArray

type FloatArray = NDArray[np.float64]
type Int8Array = NDArray[np.int8]
type Int32Array = NDArray[np.int32]
type Int64Array = NDArray[np.int64]
type BoolArray = NDArray[np.bool_]
