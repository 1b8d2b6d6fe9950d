"""Identifies the model, cohort and horizon that an element of a report describes."""

from typing import NamedTuple, Protocol, TypedDict


class HasScope(Protocol):
    """An estimate, finding, table, plot, slider or criterion."""

    @property
    def model(self) -> str | None: ...

    @property
    def cohort(self) -> str | None: ...

    @property
    def horizon(self) -> float | None: ...


class ScopeFields(TypedDict):
    """A scope as keyword arguments for the constructor of a report element."""

    model: str | None
    cohort: str | None
    horizon: float | None


class Scope(NamedTuple):
    """A model, a cohort and a horizon. A field is None if the element is not specific to one."""

    model: str | None = None
    cohort: str | None = None
    horizon: float | None = None

    @classmethod
    def from_element(cls, element: HasScope) -> Scope:
        return cls(element.model, element.cohort, element.horizon)

    def to_fields(self) -> ScopeFields:
        return {"model": self.model, "cohort": self.cohort, "horizon": self.horizon}
