"""The public names and their arguments. At a release: python tests/surface.py > surface.json"""

import dataclasses
import inspect
import json

import stanmix as sm

# The docs offer neither these, which deal in internal classes, nor the methods of a Circle.
_INTERNAL = {"ensemble", "model", "observations", "of", "posterior"}


def arguments(function):
    """Those that can be given by position, in order; those only by name; and those required."""
    found = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    named = [p for p in found if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    return {
        "positional": [p.name for p in named if p.kind is not p.KEYWORD_ONLY],
        "keyword": [p.name for p in named if p.kind is p.KEYWORD_ONLY],
        "required": [p.name for p in named if p.default is p.empty],
        "more": any(p.kind is p.VAR_KEYWORD for p in found),
    }


def surface():
    """Each name's arguments, or None for one that users don't call."""
    found = {}
    for name in sm.__all__:
        value = getattr(sm, name)
        called = not inspect.isclass(value) or name in ("Circle", "Mixture")
        found[name] = arguments(value) if called else None
        if inspect.isclass(value) and not issubclass(value, Warning):
            fields = dataclasses.fields(value) if dataclasses.is_dataclass(value) else ()
            members = {field.name for field in fields}
            members.update([] if value is sm.Circle else dir(value))
            members -= set(dir(dict)) if issubclass(value, dict) else set()
            for member in sorted(members - _INTERNAL):
                if not member.startswith("_"):
                    own = getattr(value, member, None)
                    found[f"{name}.{member}"] = arguments(own) if callable(own) else None
    return found


if __name__ == "__main__":
    print("{\n" + ",\n".join(f'"{n}": {json.dumps(a)}' for n, a in surface().items()) + "\n}")
