"""Each patient's predicted risk as a function of time, evaluated only on request."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from prognoval.core.arrays import FloatArray, Int64Array
from prognoval.core.inputs import ModelInputs


@dataclass(frozen=True, eq=False)
class RiskCurves:
    """A model that gives a risk at every time up to the horizon, with the patients' inputs."""

    predict: Callable[[ModelInputs, Sequence[float]], Iterator[FloatArray]]
    inputs: ModelInputs
    rows: Int64Array | None = None
    """The indices of these patients in `inputs`. None selects every row."""

    def take(self, rows: Int64Array) -> RiskCurves:
        """Return the curves of the patients at the indices `rows`."""
        return replace(self, rows=rows if self.rows is None else self.rows[rows])

    def iterate_risks(self, times: Sequence[float]) -> Iterator[FloatArray]:
        """Yield the patients' risks by each of the positive `times`."""
        return self.predict(
            self.inputs if self.rows is None else self.inputs.take(self.rows), times
        )
