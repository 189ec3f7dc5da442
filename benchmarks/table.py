"""The rows of the results table, and the verdict on each target."""

from collections.abc import Iterable
from dataclasses import astuple, dataclass

FAILED = "failed"
NOT_RUN = "not run"
RATE = "ESS/s"
LEGEND = "A ratio above 1 means that stanmix is faster. ESS is the least bulk ESS of any parameter."


@dataclass(frozen=True)
class Row:
    case: str
    ours: str
    peer: str = ""
    ratio: str = ""
    target: str = ""
    met: str = ""

    def markdown(self) -> str:
        return f"| {' | '.join(astuple(self))} |"


def number(value: float) -> str:
    """Three significant figures, without an exponent for large values."""
    return f"{float(f'{value:.3g}'):,.10g}"


def verdict(met: bool) -> str:
    return "yes" if met else "**no**"


def versus(
    case: str, unit: str, ours: float, peer_name: str, peer: float | None, target: float | None
) -> Row:
    """Compare rates or times. Either way, a ratio above 1 means that stanmix is faster."""
    shown = f"{number(ours)} {unit}"
    wanted = "" if target is None else f"≥ {number(target)}x"
    if peer is None:
        return Row(case, shown, f"{peer_name}: {NOT_RUN}", target=wanted)
    ratio = ours / peer if unit == RATE else peer / ours
    met = "" if target is None else verdict(ratio >= target)
    return Row(case, shown, f"{peer_name}: {number(peer)} {unit}", f"{number(ratio)}x", wanted, met)


def under(case: str, unit: str, ours: float, limit: float) -> Row:
    wanted = f"< {number(limit)} {unit}"
    return Row(case, f"{number(ours)} {unit}", target=wanted, met=verdict(ours < limit))


def markdown(rows: Iterable[Row]) -> str:
    header = Row("Case", "stanmix", "Peer", "Ratio", "Target", "Met")
    rule = Row("---", "---:", "---:", "---:", "---", "---")
    return "\n".join(row.markdown() for row in (header, rule, *rows))
