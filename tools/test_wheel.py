"""The wheel in dist/, in an empty environment with an empty home, no compiler and no network."""

import json
import re
import subprocess
import sys
import time
from pathlib import Path

import pytest

DIST = Path(__file__).parents[1] / "dist"
FIRST_FIT_SECONDS = 5
# Each family's truth beside its mean of 1.
FAMILIES = {
    "normal": {"sd": 0.5},
    "lognormal": {"sd": 0.5},
    "skew_normal": {"sd": 0.5, "skew": 0.4},
    "student_t": {"sd": 0.5, "nu": 6},
    "von_mises": {"kappa": 4},
    "wrapped_cauchy": {"rho": 0.7},
}
FIT = """
import json, sys
started = set()

def watch(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        raise OSError("There is no network.")
    if event == "subprocess.Popen":
        started.add(str(arguments[0]))

sys.addaudithook(watch)
import stanmix as sm
family, truth, k = json.loads(sys.argv[1])
fit = sm.estimate(sm.simulate(family, 400, mu=1, **truth, seed=1).data.y, family, k=k, seed=1)
mean = fit.mean_direction() if k == "smooth" else fit.draws.iloc[:, 0]
print(json.dumps([mean.mean(), mean.std(), sorted(started)]))
"""


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("Zoë's environment")
    (wheel,) = DIST.glob("*-manylinux*_x86_64.whl")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    pip = [sys.executable, "-m", "pip", "--python", folder / "bin" / "python"]
    subprocess.run([*pip, "install", "--quiet", wheel], check=True)
    return folder


@pytest.fixture(scope="module")
def package(environment):
    return next(environment.glob("lib/*/site-packages/stanmix"))


def fit(environment, home, family, k=1):
    command = [environment / "bin" / "python", "-c", FIT, json.dumps([family, FAMILIES[family], k])]
    variables = {"HOME": str(home), "PATH": str(home), "STANMIX_NO_DOWNLOAD": "1"}
    return subprocess.run(command, env=variables, cwd=home, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("family", "k"), [*((name, 1) for name in FAMILIES), ("von_mises", "smooth")]
)
def test_a_first_fit_takes_seconds(environment, package, tmp_path, family, k):
    # A busy machine gets more tries. Each is a first fit, since none leaves anything behind.
    for _ in range(5):
        start = time.monotonic()
        done = fit(environment, tmp_path, family, k)
        seconds = time.monotonic() - start
        assert (done.returncode, done.stderr) == (0, "")
        assert list(tmp_path.iterdir()) == []
        if seconds < FIRST_FIT_SECONDS:
            break
    mean, sd, (program,) = json.loads(done.stdout)
    assert abs(mean - 1) < 5 * sd < 0.5
    assert Path(program).parent == package / "compiled"
    assert seconds < FIRST_FIT_SECONDS


def test_every_program_is_there_and_needs_only_glibc(package):
    for source in package.glob("stan/*.stan"):
        (program,) = package.glob(f"compiled/{source.stem}-*")
        listing = subprocess.check_output(["ldd", program], text=True, env={})
        found = [Path(path) for path in re.findall(r"=> (.*) \(0x", listing)]
        outside = {path.name.split(".")[0] for path in found if path.parent != program.parent}
        assert "libc" in outside <= {"libc", "libm", "libdl", "libpthread", "librt"}
        assert "not found" not in listing


@pytest.mark.parametrize("edited", ["normal.stan", "include/priors.stanfunctions"])
def test_an_edited_program_is_not_run_from_the_wheel(environment, package, tmp_path, edited):
    source = package / "stan" / edited
    text = source.read_text()
    source.write_text(text + "// edited\n")
    try:
        done = fit(environment, tmp_path, "normal")
    finally:
        source.write_text(text)
    assert "STANMIX_NO_DOWNLOAD forbids downloading" in done.stderr
