"""The package as users install it from source, run outside the checkout."""

import os
import shutil
import subprocess
import sys

import pytest
from support import ROOT

FIT = """
import stanmix
data = stanmix.simulate_mixture_of_two_normals(seed=1).data
fit = stanmix.estimate_mixture_of_two_normals(data.y, groups=data.group, seed=1)
from stanmix.backend.programs import STAN_DIRECTORY
print(round(fit.draws.mu_1.mean()), stanmix.__file__, STAN_DIRECTORY, sep="\\n")
"""


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


@pytest.mark.parametrize("source", ["sdist", "git"])
def test_a_fit_from_a_read_only_installed_package(source, tmp_path):
    copy, site, pip = tmp_path / "source", tmp_path / "site", (sys.executable, "-m", "pip", "-q")
    for folder in ("src", "stan"):
        shutil.copytree(ROOT / folder, copy / folder, ignore=shutil.ignore_patterns("*.egg-info"))
    for name in ("pyproject.toml", "MANIFEST.in", "README.md"):
        shutil.copy(ROOT / name, copy)
    if source == "sdist":
        run(sys.executable, "-m", "build", "--sdist", "--outdir", tmp_path, copy)
        requirement = next(tmp_path.glob("*.tar.gz"))
    else:
        git = ("git", "-c", "user.name=test", "-c", "user.email=test@example.invalid")
        for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "Copy"]):
            run(*git, *command, cwd=copy)
        requirement = f"git+{copy.as_uri()}"
    run(*pip, "install", "--no-deps", "--target", site, requirement)
    shutil.rmtree(copy)

    before = sorted(site.rglob("*"))
    run("chmod", "-R", "a-w", site)
    try:
        environment = os.environ | {"PYTHONPATH": str(site)}
        mean, *paths = run(sys.executable, "-c", FIT, cwd=tmp_path, env=environment).splitlines()
    finally:
        run("chmod", "-R", "u+w", site)
    assert mean == "3"
    assert all(path.startswith(str(site)) for path in paths)
    assert sorted(site.rglob("*")) == before
