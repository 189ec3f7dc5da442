"""`accept`: the argument that lets through data which look misrecorded."""

from dataclasses import dataclass, replace
from typing import Any

CHECKS = ("codes", "controls", "heap", "labels", "range", "strays", "total", "units")


@dataclass(frozen=True)
class Accepted:
    """The checks to leave out."""

    names: frozenset[str] = frozenset()
    offered: bool = True  # whether the call has an `accept` argument

    @classmethod
    def read(cls, accept: Any, checks: tuple[str, ...] = CHECKS) -> Accepted:
        names = accept if isinstance(accept, list | tuple | set) else [accept]
        names = [] if accept is None else names
        if not all(isinstance(name, str) and name in checks for name in names):
            raise ValueError(
                f"`accept` must be one of {', '.join(map(repr, checks))}, or a list of them; "
                f"got {accept!r}."
            )
        return cls(frozenset(names))

    def __contains__(self, check: str) -> bool:
        return check in self.names

    def also(self, *checks: str) -> Accepted:
        return replace(self, names=self.names | set(checks))

    def remedy(self, advice: str, check: str, condition: str) -> str:
        """The advice, followed by how to override the check under a condition."""
        return f'{advice} If {condition}, pass accept="{check}".' if self.offered else advice


# Rows at which to ask about a model are not a sample, so only each value by itself can be judged.
NEW_ROWS = Accepted(frozenset(CHECKS) - {"codes", "range"}, offered=False)
