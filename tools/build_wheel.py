"""Build the sdist, and a wheel for x86-64 Linux that carries the compiled programs."""

import argparse
import os
import platform
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections import Counter
from itertools import takewhile
from pathlib import Path

import lief

from stanmix.backend.cache import cache_directory, exclusive_access
from stanmix.backend.installation import install_toolchain
from stanmix.backend.programs import (
    BUNDLED_DIRECTORY,
    bundled_path,
    executable,
    program_names,
    program_text,
)
from stanmix.backend.toolchain import cached_prefix, toolchain_at

ROOT = Path(__file__).parents[1]
# NumPy and SciPy ask for as much.
PLATFORM = "manylinux_2_28_x86_64"
# auditwheel takes the last two for the system's, where they are often too old. So all are
# bundled here, under names that no other library has.
LIBRARIES = {
    name: name.replace(".so", "-stanmix.so")
    for name in ("libtbb.so.12", "libstdc++.so.6", "libgcc_s.so.1")
}
_CMDSTAN, _MATH = "bin/cmdstan", "bin/cmdstan/stan/lib/stan_math"
# Where the toolchain has the terms of all that the binaries hold.
NOTICES = {
    "cmdstan": f"{_CMDSTAN}/LICENSE",
    "stan": f"{_CMDSTAN}/stan/LICENSE.md",
    "stan-math": f"{_MATH}/LICENSE.md",
    "boost": f"{_MATH}/licenses/boost-license.txt",
    "sundials": f"{_MATH}/licenses/sundials-license.txt",
    "tbb": f"{_MATH}/licenses/tbb-license.txt",
    "eigen": f"{_MATH}/lib/eigen_*/COPYING.MPL2",
    "cli11": f"{_CMDSTAN}/lib/CLI11-*/CLI11/CLI11.hpp",
    "rapidjson": f"{_CMDSTAN}/stan/lib/rapidjson_*/rapidjson/rapidjson.h",
    "gcc": f"{_MATH}/lib/eigen_*/COPYING.GPL",
    "gcc-runtime-exception": "share/licenses/libstdc++/RUNTIME.LIBRARY.EXCEPTION",
}


def run(*command: str | Path) -> None:
    path = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    subprocess.run(command, check=True, env=os.environ | {"PATH": path}, stdout=subprocess.DEVNULL)


def portable_toolchain() -> Path:
    """Conda's compiler targets glibc 2.17 and plain x86-64. A user's own CmdStan may not."""
    cache = cache_directory()
    with exclusive_access(cache):
        toolchain = toolchain_at(cached_prefix(cache) / _CMDSTAN) or install_toolchain(cache)
    os.environ["CMDSTAN"] = str(toolchain.cmdstan)
    return cached_prefix(cache)


def unversion(binary: Path, runtime: Path) -> None:
    """Ask for the C++ runtime's symbols by name alone, wherever a name has one definition.

    auditwheel holds every version that a binary asks for against the system's runtime, even when
    the wheel has its own. Each symbol binds as before, and what is asked of glibc stays as it is.
    """
    library, elf = lief.ELF.parse(runtime), lief.ELF.parse(binary)
    definitions = Counter(symbol.name for symbol in library.dynamic_symbols if symbol.exported)
    if not (needed := elf.find_version_requirement(runtime.name)):
        return
    for version in [entry.name for entry in needed.get_auxiliary_symbols()]:
        symbols = [one for one in elf.dynamic_symbols if version_of(one) == version]
        if all(definitions[symbol.name] == 1 for symbol in symbols):
            for symbol in symbols:
                symbol.symbol_version.as_global()
            needed.remove_aux_requirement(version)
    elf.write(binary)


def version_of(symbol: lief.ELF.Symbol) -> str | None:
    version = symbol.symbol_version.symbol_version_auxiliary
    return version.name if version else None


def bundle(source: Path, target: Path, prefix: Path) -> None:
    """A copy without symbols, which finds the libraries beside it."""
    run(next(prefix.glob("bin/*-conda-*-strip")), "--strip-unneeded", "-o", target, source)
    unversion(target, prefix / "lib" / "libstdc++.so.6")
    for name, own_name in LIBRARIES.items():
        run("patchelf", "--replace-needed", name, own_name, target)
    if target.name in LIBRARIES.values():
        run("patchelf", "--set-soname", target.name, target)
    run("patchelf", "--force-rpath", "--set-rpath", "$ORIGIN", target)
    target.chmod(0o755)


def notice(source: Path) -> str:
    text = source.read_text(encoding="utf-8")
    if source.suffix not in (".h", ".hpp"):
        return text
    # A header's terms are its opening comment.
    lines = text[text.index("//") :].splitlines(keepends=True)
    return "".join(takewhile(lambda line: line.startswith("//"), lines))


def add_programs(unpacked: Path) -> None:
    prefix = portable_toolchain()
    folder = unpacked / "stanmix" / BUNDLED_DIRECTORY.name
    (folder / "notices").mkdir(parents=True)
    for name in program_names():
        bundle(executable(name), folder / bundled_path(name, program_text(name)).name, prefix)
    for name, own_name in LIBRARIES.items():
        bundle(prefix / "lib" / name, folder / own_name, prefix)
    for name, pattern in NOTICES.items():
        (source,) = prefix.glob(pattern)
        (folder / "notices" / f"{name}.txt").write_text(notice(source), encoding="utf-8")
    (record,) = unpacked.glob("*.dist-info/WHEEL")
    text = record.read_text().replace("Purelib: true", "Purelib: false")
    record.write_text(text.replace("none-any", "none-linux_x86_64"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where to write them")
    folder = parser.parse_args().folder
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        sys.exit("The wheel is built on x86-64 Linux only. Elsewhere, use `pip install .`.")
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        # This makes the wheel from the sdist, so a file that the sdist lacks is missed in both.
        run("pyproject-build", "-qq", "--outdir", scratch, ROOT)
        run("wheel", "unpack", "--dest", scratch / "unpacked", *scratch.glob("*.whl"))
        (unpacked,) = (scratch / "unpacked").iterdir()
        add_programs(unpacked)
        run("wheel", "pack", "--dest-dir", unpacked.parent, unpacked)
        # It refuses a binary that needs a newer glibc, or more than the first x86-64 instructions.
        audit = ("auditwheel", "repair", "--plat", PLATFORM, "--only-plat", "--wheel-dir", folder)
        run(*audit, *unpacked.parent.glob("*.whl"))
        shutil.copy(*scratch.glob("*.tar.gz"), folder)


if __name__ == "__main__":
    main()
