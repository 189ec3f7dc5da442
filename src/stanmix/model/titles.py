"""What components are called in legends and on axes."""

from collections.abc import Sequence

from stanmix.model.families import Family


def component_titles(family: Family, components: Sequence[int | str]) -> list[str]:
    return list(family.component_titles) or [
        f"Component {label}" if isinstance(label, int) else label.capitalize()
        for label in components
    ]
