"""A model's input values, with the source row of each patient for error messages."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from prognoval.core.arrays import BoolArray, FloatArray, Int32Array, Int64Array
from prognoval.core.schema import ColumnSchema

type RowSelector = slice | BoolArray | Int32Array | Int64Array


@dataclass(frozen=True, eq=False)
class CategoricalArray:
    """A categorical variable as codes and levels. It is indexed like an array."""

    codes: NDArray[np.signedinteger]
    """Each patient's index into `levels`, or -1 if the value is missing."""
    levels: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: RowSelector) -> CategoricalArray:
        return CategoricalArray(self.codes[rows], self.levels)


type InputValues = FloatArray | CategoricalArray


@dataclass(frozen=True, eq=False)
class ModelInputs(Mapping[str, InputValues]):
    """One model's inputs, keyed by the model's names for them."""

    arrays: Mapping[str, InputValues]
    size: int
    format_source_row: Callable[[int], str] = lambda position: f"row {position + 1}"
    """Formats a row index of the source as the user would look it up."""
    source_indices: Int64Array | None = None
    """Each patient's row index in the source. None means 0, 1, 2 and so on."""
    frame: Any = field(default=None, repr=False)
    """For another library's model: its columns as a frame, with every row of the source."""
    schemas: Mapping[str, ColumnSchema] = frozendict()
    """The schema of the column that each input was read from."""

    def __getitem__(self, name: str) -> InputValues:
        return self.arrays[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.arrays)

    def __len__(self) -> int:
        return len(self.arrays)

    def format_location(self, index: int) -> str:
        """Return the location of patient `index` in the source, such as `row 12`."""
        return self.format_source_row(
            index if self.source_indices is None else int(self.source_indices[index])
        )

    def take(self, rows: RowSelector) -> ModelInputs:
        """Return the patients that `rows` selects, in that order."""
        source_indices = (
            np.arange(self.size) if self.source_indices is None else self.source_indices
        )[rows]
        arrays = {name: values[rows] for name, values in self.arrays.items()}
        return replace(self, arrays=arrays, size=len(source_indices), source_indices=source_indices)
