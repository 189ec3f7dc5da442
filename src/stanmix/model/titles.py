"""What components are called in legends and on axes."""

from collections.abc import Sequence

from stanmix.model.families import Family


def component_titles(family: Family, components: Sequence[int | str]) -> list[str]:
    if len(family.component_titles) == len(components):
        return list(family.component_titles)
    if list(components[:2]) == [0, "swap"]:
        return ["Target", "Swap", "Guess"][: len(components)]
    return [
        f"Component {label}" if isinstance(label, int) else label.capitalize()
        for label in components
    ]
