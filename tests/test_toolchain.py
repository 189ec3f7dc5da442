"""Finding, installing and compiling with CmdStan.

One test installs and compiles for real. The others run the same worker, CmdStanPy and make
against a stand-in CmdStan whose makefile builds at once, hangs or fails, or install one from a
channel of their own.
"""

import base64
import errno
import fcntl
import hashlib
import json
import logging
import os
import platform
import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tarfile
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import psutil  # type: ignore[import-untyped]
import pytest

from stanmix.backend import compilation, programs
from stanmix.backend.programs import compile_all, compile_program, executable
from stanmix.backend.source import read_with_includes
from stanmix.backend.toolchain import find_toolchain

PROGRAM = """\
functions {
  #include include/centre.stanfunctions
}
parameters { real x; }
model { x ~ normal(centre(), 0.01); }
"""

# Calls from one or more threads inside a running event loop, as a notebook might.
CALLER = """
import asyncio, json, pathlib, signal, sys
from stanmix.backend.programs import compile_program

async def main():
    source = pathlib.Path(sys.argv[1])
    signal.signal(signal.SIGINT, signal.default_int_handler)
    in_thread = asyncio.get_running_loop().run_in_executor
    others = [in_thread(None, compile_program, source) for _ in range(int(sys.argv[2]) - 1)]
    built = [compile_program(source), *await asyncio.gather(*others)]
    imported = sorted({"cmdstanpy", "rattler"} & set(sys.modules))
    print(json.dumps({"built": list(map(str, built)), "imported": imported}))

asyncio.run(main())
"""


@dataclass
class StandInCmdStan:
    folder: Path
    version: str = "2.39.0"

    def __post_init__(self) -> None:
        (self.folder / "bin").mkdir(parents=True)
        (self.folder / "bin" / "stanc").touch()
        self.builds_with("cp $< $@")

    def builds_with(self, command: str) -> None:
        (self.folder / "makefile").write_text(
            f"CMDSTAN_VERSION := {self.version}\n%: %.stan\n\t@echo $@ >> builds\n\t@{command}\n"
        )

    @property
    def builds(self) -> list[Path]:
        return list(map(Path, (self.folder / "builds").read_text().splitlines()))


@pytest.fixture(autouse=True)
def home(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    """An awkwardly named home and temporary folder, with no CmdStan and downloads forbidden."""
    home = tmp_path / "Zoë O'Neil"
    (home / "temp files").mkdir(parents=True)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("TMPDIR", str(home / "temp files"))
    monkeypatch.setenv("STANMIX_CACHE", str(home / "cache"))
    monkeypatch.setenv("STANMIX_NO_DOWNLOAD", "1")
    monkeypatch.delenv("CMDSTAN", raising=False)
    return home


@pytest.fixture
def cache(home: Path) -> Iterator[Path]:
    yield home / "cache"
    shutil.rmtree(home / "cache", ignore_errors=True)  # pytest would keep a gigabyte of toolchain.


@pytest.fixture
def source(home: Path) -> Path:
    (home / "stan" / "include").mkdir(parents=True)
    (home / "stan/include/centre.stanfunctions").write_text("real centre() { return 3; }\n")
    (home / "stan/tiny.stan").write_text(PROGRAM)
    return home / "stan/tiny.stan"


@pytest.fixture
def cmdstan(home: Path) -> StandInCmdStan:
    return StandInCmdStan(home / ".cmdstan" / "cmdstan-2.39.0")


def caller(source: Path, threads: int = 1) -> list[str]:
    return [sys.executable, "-c", CALLER, str(source), str(threads)]


def start(command: list[str]) -> subprocess.Popen[str]:
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def wait_until(condition: Callable[[], bool], seconds: float = 120) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)


def is_running(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return bool(process.status() != psutil.STATUS_ZOMBIE)
    return False


def names_in(folder: Path) -> set[str]:
    return {entry.name for entry in folder.iterdir()} - {"lock"}


def test_first_use_with_the_real_toolchain(
    source: Path, home: Path, cache: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.delenv("STANMIX_NO_DOWNLOAD")
    package = sorted(source.parent.rglob("*"))
    for path in (*package, source.parent):
        path.chmod(0o555)

    # Killed part of the way through the install.
    with start(caller(source)) as killed:
        wait_until(lambda: any(cache.glob("partial-*/packages/*")) or killed.poll() is not None)
        assert killed.poll() is None, killed.communicate()
        installers = psutil.Process(killed.pid).children()
        killed.kill()
    wait_until(lambda: not any(map(is_running, installers)), seconds=5)
    assert installers
    assert find_toolchain(cache) is None

    # Two processes of two threads each, under a make whose settings would wreck the build.
    (home / "caller.py").write_text(CALLER)
    recipe = shlex.join([sys.executable, str(home / "caller.py"), str(source), "2"])
    (home / "Makefile").write_text(f"all:\n\t@{recipe}\n")
    make = ["make", "--no-print-directory", "-j2", "-C", str(home), "CXX=false", "STAN=nowhere/"]
    callers = [start(make), start(make)]
    outputs, messages = zip(*(process.communicate() for process in callers), strict=True)
    assert [process.returncode for process in callers] == [0, 0], messages
    assert "".join(messages).count("Installing CmdStan") == 1
    assert "".join(messages).count("compiling the tiny program") == 1
    reports = [json.loads(output) for output in outputs]
    assert [report["imported"] for report in reports] == [[], []]
    assert [record.name.split("-")[1] for record in cache.glob("*/conda-meta/cmdstan-*")] == [
        "2.39.0"
    ]
    (built,) = {path for report in reports for path in report["built"]}

    subprocess.run([built, "optimize"], env={}, cwd=home, check=True, capture_output=True)
    rows = [row for row in (home / "output.csv").read_text().splitlines() if row[0] != "#"]
    assert float(rows[-1].split(",")[-1]) == pytest.approx(3, abs=1e-3)

    assert names_in(cache) == {"toolchain", "programs"}
    assert names_in(home / "temp files") == set()
    assert sorted(source.parent.rglob("*")) == package  # Root could write there despite the mode.

    (home / "broken.stan").write_text("model { x ~ normal(0, 1); }")
    with pytest.raises(RuntimeError, match=r'(?s)compile broken\.stan.*"x" not in scope') as error:
        compile_program(home / "broken.stan")
    assert len(str(error.value)) < 1200


def test_warm_call_is_quiet_and_only_reads(
    source: Path, cache: Path, cmdstan: StandInCmdStan, capfd: pytest.CaptureFixture[str]
) -> None:
    built = compile_program(source)
    assert "compiling the tiny program" in capfd.readouterr().err
    (cache / "lock").unlink(missing_ok=True)

    assert compile_program(source) == built
    assert capfd.readouterr() == ("", "")
    assert list(cache.iterdir()) == [cache / "programs"]
    assert len(cmdstan.builds) == 1


def test_four_threads_compile_once(source: Path, cmdstan: StandInCmdStan) -> None:
    with ThreadPoolExecutor(4) as pool:
        (built,) = set(pool.map(compile_program, [source] * 4))
    assert "return 3" in built.read_text()
    assert len(cmdstan.builds) == 1


def test_the_calling_process_is_untouched(
    source: Path, cmdstan: StandInCmdStan, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    def state() -> tuple[object, ...]:
        loggers = [logging.getLogger(), logging.getLogger("cmdstanpy")]
        logging_setup = [(logger.level, list(logger.handlers)) for logger in loggers]
        return Path.cwd(), names_in(Path.cwd()), dict(os.environ), logging_setup

    monkeypatch.chdir(tmp_path)
    (tmp_path / "json.py").write_text("raise SystemExit('the worker imported a user file')")
    before = state()
    compile_program(source)
    assert state() == before


def test_an_enclosing_make_does_not_reach_the_users_cmdstan(
    source: Path, cmdstan: StandInCmdStan, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("MAKEFLAGS", "--dry-run")
    monkeypatch.setenv("CXX", "my-compiler")
    cmdstan.builds_with("echo $(CXX) $(STANCFLAGS) > $@")
    assert {"my-compiler", "--O1"} <= set(compile_program(source).read_text().split())


def test_a_deleted_or_changed_cache_is_refilled(
    source: Path, cache: Path, cmdstan: StandInCmdStan, monkeypatch: pytest.MonkeyPatch
) -> None:
    compile_program(source)
    shutil.rmtree(cache)
    assert compile_program(source).exists()

    monkeypatch.setenv("STANMIX_CACHE", "~/elsewhere")
    assert compile_program(source).is_relative_to(cache.parent / "elsewhere")


def test_an_edited_include_is_recompiled(source: Path, cmdstan: StandInCmdStan) -> None:
    compile_program(source)
    (source.parent / "include/centre.stanfunctions").write_text("real centre() { return 4; }")
    assert "return 4" in compile_program(source).read_text()


def test_a_wheels_program_is_used_until_its_source_changes(
    source: Path, home: Path, cmdstan: StandInCmdStan, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr(programs, "BUNDLED_DIRECTORY", home)
    bundled = programs.bundled_path("tiny", read_with_includes(source))
    bundled.touch(0o755)
    assert compile_program(source) == bundled
    (source.parent / "include/centre.stanfunctions").write_text("real centre() { return 4; }")
    assert "return 4" in compile_program(source).read_text()


def test_the_key_covers_options_and_cmdstan(
    home: Path, cache: Path, cmdstan: StandInCmdStan, monkeypatch: pytest.MonkeyPatch
) -> None:
    def key() -> str:
        toolchain = find_toolchain(cache)
        assert toolchain is not None
        return compilation.fingerprint("name", PROGRAM, toolchain)

    keys = [key()]
    monkeypatch.setitem(compilation.CPP_OPTIONS, "O", "0")
    keys.append(key())
    cmdstan.version = "2.39.1"
    cmdstan.builds_with("true")
    keys.append(key())
    monkeypatch.setenv("CMDSTAN", str(StandInCmdStan(home / "other", "2.39.1").folder))
    keys.append(key())
    assert len(set(keys)) == 4


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_compile_leaves_no_compiler_and_the_next_call_works(
    stop: signal.Signals, source: Path, cache: Path, cmdstan: StandInCmdStan
) -> None:
    cmdstan.builds_with("echo half > $@; touch started; sleep 60")
    with start(caller(source)) as process:
        wait_until((cmdstan.folder / "started").exists)
        descendants = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(stop)
    assert len(descendants) >= 3  # The worker, make and the recipe.
    wait_until(lambda: not any(map(is_running, descendants)), seconds=5)

    cmdstan.builds_with("cp $< $@")
    assert "return 3" in compile_program(source).read_text()
    assert not any(target.parent.exists() for target in cmdstan.builds)
    assert names_in(cache) == {"programs"}


def test_a_failed_compile_reports_the_first_error_briefly(
    source: Path, cache: Path, cmdstan: StandInCmdStan
) -> None:
    cmdstan.builds_with("seq 500; echo 'tiny.hpp:1: error: it broke'; seq 500; false")
    with pytest.raises(RuntimeError, match=r"\ntiny.hpp:1: error: it broke") as error:
        compile_program(source)
    assert len(str(error.value).splitlines()) < 20
    assert names_in(cache) == set()


def test_a_full_disk_is_named(source: Path, cmdstan: StandInCmdStan) -> None:
    cmdstan.builds_with("echo 'as: cannot write tiny.o: No space left on device'; false")
    with pytest.raises(RuntimeError, match=r"No space left on device.*STANMIX_CACHE"):
        compile_program(source)


def test_an_unwritable_cache_is_named(source: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("STANMIX_CACHE", str(source / "under a file"))
    with pytest.raises(RuntimeError, match=r"set STANMIX_CACHE .* to a writable folder"):
        compile_program(source)


@pytest.mark.parametrize("code", ["ENOSYS", "ENOLCK", "EOPNOTSUPP"])
def test_a_file_system_without_locks_is_named_and_a_warm_cache_needs_none(
    code: str, source: Path, cmdstan: StandInCmdStan, monkeypatch: pytest.MonkeyPatch
) -> None:
    number, calls = getattr(errno, code), []

    def flock(*arguments: object) -> None:
        calls.append(arguments)
        assert len(calls) < 20, "it would try for ever"
        raise OSError(number, os.strerror(number))

    built = compile_program(source)
    monkeypatch.setattr(fcntl, "flock", flock)
    assert compile_program(source) == built

    source.write_text("model {}")
    with pytest.raises(RuntimeError, match=r"can't lock files.*Set STANMIX_CACHE") as error:
        compile_program(source)
    assert os.strerror(number) in str(error.value)
    assert len(cmdstan.builds) == 1


@pytest.fixture
def xcrun(home: Path, cache: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    """Where to put one, on a pretend Mac whose conda CmdStan builds a file that holds SDKROOT."""
    programs = cache / "toolchain/bin"
    StandInCmdStan(programs / "cmdstan").builds_with('echo "$$SDKROOT" > $@')
    (programs / "arm64-apple-darwin20.0.0-clang++").touch()
    (programs.parent / "conda-meta").mkdir()
    (home / "bin").mkdir()
    monkeypatch.setattr(platform, "system", lambda: "Darwin")
    monkeypatch.setenv("PATH", str(home / "bin"), prepend=os.pathsep)
    for name in ("SDKROOT", "CONDA_BUILD_SYSROOT"):
        monkeypatch.delenv(name, raising=False)
    return home / "bin/xcrun"


def write_script(path: Path, command: str) -> None:
    path.write_text(f"#!/bin/sh\n{command}\n")
    path.chmod(0o755)


@pytest.mark.parametrize("setting", [None, "SDKROOT", "CONDA_BUILD_SYSROOT"])
def test_macos_compiles_with_the_chosen_sdk_or_xcruns(
    setting: str | None, source: Path, xcrun: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    write_script(xcrun, 'test "$*" = "--sdk macosx --show-sdk-path" && echo "/Xcode 16/Mac.sdk"')
    if setting:
        monkeypatch.setenv(setting, "/chosen.sdk")
    sdk = compile_program(source).read_text().strip()
    assert sdk == ("/chosen.sdk" if setting else "/Xcode 16/Mac.sdk")


def test_macos_without_an_sdk_gives_the_remedy(
    source: Path, xcrun: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("PATH", str(xcrun.parent))
    with pytest.raises(RuntimeError, match=r"No such file.*xcode-select --install"):
        compile_program(source)
    write_script(xcrun, "echo 'invalid active developer path' >&2; exit 1")
    with pytest.raises(RuntimeError, match=r"invalid active developer path.*xcode-select"):
        compile_program(source)


@pytest.fixture
def direct_downloads(home: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.delenv("STANMIX_NO_DOWNLOAD")
    monkeypatch.delenv("STANMIX_CONDA_CHANNEL", raising=False)
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


def make_channel(folder: Path, versions: list[str]) -> Path:
    """A conda channel of stand-in CmdStans."""
    (folder / "noarch").mkdir(parents=True)
    packages = {}
    for version in versions:
        contents = folder.parent / f"cmdstan-{version}"
        StandInCmdStan(contents / "bin/cmdstan", version)
        record = {"name": "cmdstan", "version": version, "build": "0", "build_number": 0}
        record |= {"depends": [], "subdir": "noarch", "noarch": "generic"}
        (contents / "info").mkdir()
        (contents / "info/index.json").write_text(json.dumps(record))
        (contents / "info/files").write_text("bin/cmdstan/makefile\nbin/cmdstan/bin/stanc\n")
        archive = folder / "noarch" / f"cmdstan-{version}-0.tar.bz2"
        with tarfile.open(archive, "w:bz2") as tar:
            for part in ("info", "bin"):
                tar.add(contents / part, part)
        digest = hashlib.sha256(archive.read_bytes()).hexdigest()
        packages[archive.name] = record | {"sha256": digest}
    (folder / "noarch/repodata.json").write_text(json.dumps({"packages": packages}))
    return folder


@pytest.mark.usefixtures("direct_downloads")
@pytest.mark.parametrize("written", [str, Path.as_uri, os.path.relpath])
def test_the_tested_version_is_installed_though_the_channel_has_newer(
    written: Callable[[Path], str],
    source: Path,
    home: Path,
    cache: Path,
    monkeypatch: pytest.MonkeyPatch,
) -> None:
    channel = make_channel(home / "channel", ["2.38.0", "2.39.0", "2.39.1", "2.40.0"])
    monkeypatch.chdir(home)
    monkeypatch.setenv("STANMIX_CONDA_CHANNEL", written(channel))
    assert "return 3" in compile_program(source).read_text()
    assert "VERSION := 2.39.0" in (cache / "toolchain/bin/cmdstan/makefile").read_text()


@pytest.mark.usefixtures("direct_downloads")
def test_a_channel_without_the_tested_version_is_named(
    source: Path, home: Path, cache: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("STANMIX_CONDA_CHANNEL", str(make_channel(home / "channel", ["2.40.0"])))
    with pytest.raises(RuntimeError, match=r"STANMIX_CONDA_CHANNEL.*cmdstan 2\.39\.0"):
        compile_program(source)
    assert names_in(cache) == set()


class PrivateMirror(SimpleHTTPRequestHandler):
    def send_head(self):  # type: ignore[no-untyped-def]
        if self.headers["Authorization"] == f"Basic {base64.b64encode(b'zoe:se/cret').decode()}":
            return super().send_head()
        return self.send_error(401)

    def log_message(self, *arguments: object) -> None:
        pass


@pytest.fixture
def mirror(home: Path, direct_downloads: None) -> Iterator[str]:
    """The host of a channel that wants a password, and has a token in its path."""
    make_channel(home / "site/t/secret-token/forge", ["2.39.0"])
    handler = partial(PrivateMirror, directory=home / "site")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        # A client that hangs up would make it print the requested path, token and all.
        server.handle_error = lambda *arguments: None  # type: ignore[method-assign]
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_mirrors_credentials_are_used_but_neither_shown_nor_kept(
    mirror: str,
    source: Path,
    cache: Path,
    monkeypatch: pytest.MonkeyPatch,
    capfd: pytest.CaptureFixture[str],
) -> None:
    address = f"http://zoe:se%2Fcret@{mirror}/t/secret-token/forge"
    monkeypatch.setenv("STANMIX_CONDA_CHANNEL", address)
    assert "return 3" in compile_program(source).read_text()
    shown = "".join(capfd.readouterr())
    assert f"from http://{mirror} " in shown
    (record,) = cache.glob("toolchain/conda-meta/*.json")
    assert json.loads(record.read_text())["version"] == "2.39.0"
    kept = "".join(path.read_text() for path in cache.rglob("*") if path.is_file())
    assert re.findall("zoe:|se%2Fcret|secret-token", shown + kept) == []


@pytest.mark.parametrize(
    ("address", "lost", "cause"),
    [
        ("http://zoe:wrong-hush@{}/t/secret-token/forge", None, "401"),
        ("http://zoe:se%2Fcret@{}/hush/forge", None, "noarch"),
        ("http://zoe:se%2Fcret@{}/t/secret-token/forge", "*.tar.bz2", "cmdstan-2.39.0"),
        ("http://zoe:hu/sh-hush@{}/forge", None, "percent-encoded"),
        ("http://{}/forge?key=hush", None, "no query"),
        ("zoe:hush@{}/forge", None, "neither a folder nor a valid address"),
    ],
)
def test_a_mirror_that_fails_is_reported_without_its_credentials(
    address: str,
    lost: str | None,
    cause: str,
    mirror: str,
    source: Path,
    home: Path,
    monkeypatch: pytest.MonkeyPatch,
    capfd: pytest.CaptureFixture[str],
) -> None:
    if lost:
        next(home.rglob(lost)).unlink()
    monkeypatch.setenv("STANMIX_CONDA_CHANNEL", address.format(mirror))
    with pytest.raises(RuntimeError, match="STANMIX_CONDA_CHANNEL") as error:
        compile_program(source)
    assert cause in str(error.value)
    shown = "".join([*capfd.readouterr(), *traceback.format_exception(error.value)])
    assert re.findall("zoe:|se%2Fcret|secret-token|hush", shown) == [], shown


@pytest.mark.usefixtures("direct_downloads")
def test_no_cmdstan_and_no_network_gives_the_remedy(
    source: Path, cache: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    with socket.socket() as dead_proxy:  # Bound but not listening, so it refuses connections.
        dead_proxy.bind(("127.0.0.1", 0))
        monkeypatch.setenv("HTTPS_PROXY", f"http://127.0.0.1:{dead_proxy.getsockname()[1]}")
        with pytest.raises(RuntimeError, match=r"network connection.*set CMDSTAN") as error:
            compile_program(source)
    assert len(str(error.value)) < 800
    assert names_in(cache) == set()


def test_a_forbidden_download_explains_why_cmdstan_was_passed_over(
    source: Path, home: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("CMDSTAN", str(StandInCmdStan(home / "old", "2.36.0").folder))
    with pytest.raises(RuntimeError, match=r"CMDSTAN=.*too old.*STANMIX_NO_DOWNLOAD forbids"):
        compile_program(source)


def test_the_users_cmdstan_is_preferred(
    home: Path, cache: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    def found() -> Path | None:
        toolchain = find_toolchain(cache)
        return toolchain.cmdstan if toolchain else None

    StandInCmdStan(home / ".cmdstan/cmdstan-2.9.0", "2.9.0")
    (StandInCmdStan(home / ".cmdstan/cmdstan-2.41.0", "2.41.0").folder / "bin/stanc").unlink()
    assert found() is None
    assert StandInCmdStan(cache / "toolchain/bin/cmdstan").folder == found()
    assert StandInCmdStan(home / ".cmdstan/cmdstan-2.37.0", "2.37.0").folder == found()
    assert StandInCmdStan(home / ".cmdstan/cmdstan-2.38.0", "2.38.0").folder == found()
    monkeypatch.setenv("CMDSTAN", str(StandInCmdStan(home / "chosen", "2.37.0").folder))
    assert found() == home / "chosen"


def test_compile_all_builds_the_named_programs_or_every_one(
    source: Path, cmdstan: StandInCmdStan, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr(programs, "STAN_DIRECTORY", source.parent)
    source.with_name("other.stan").write_text("model {}")
    compile_all(["tiny"])
    compile_all()
    assert executable("other").read_text() == "model {}"
    assert [target.name for target in cmdstan.builds] == ["tiny", "other"]


def test_includes_nest_and_are_ignored_in_comments_and_strings(tmp_path: Path) -> None:
    inert = '// #include x\n/* **\n#include x */ print("#include x");\n'
    (tmp_path / "main.stan").write_text(f'{inert}#include "outer" // why\n#include <inner>')
    (tmp_path / "outer").write_text("outer\n#include inner")
    (tmp_path / "inner").write_text("inner")
    assert read_with_includes(tmp_path / "main.stan") == f"{inert}outer\ninner // why\ninner"


@pytest.mark.parametrize(
    ("included", "message"),
    [("main.stan", "includes itself"), ("absent", r"no Stan file .*absent, which .*main\.stan")],
)
def test_a_bad_include_is_refused(included: str, message: str, tmp_path: Path) -> None:
    (tmp_path / "main.stan").write_text(f"#include {included}")
    with pytest.raises(ValueError, match=message):
        compile_program(tmp_path / "main.stan")
