"""Fail unless every runtime dependency is installed at exactly its lower bound.

A resolver passes over a bound that another package forbids, which would leave it untested.
"""

import sys
import tomllib
from importlib.metadata import version
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

faults = []
for line in tomllib.loads(Path(sys.argv[1]).read_text())["project"]["dependencies"]:
    requirement = Requirement(line)
    if requirement.marker is None or requirement.marker.evaluate():
        bounds = [Version(s.version) for s in requirement.specifier if s.operator == ">="]
        if Version(installed := version(requirement.name)) not in bounds:
            faults.append(f"{line} is installed at {installed}.")
if faults:
    remedy = "Raise these bounds, or set PYTHON to the oldest Python that stanmix allows."
    sys.exit("\n".join([*faults, remedy]))
