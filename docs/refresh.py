"""Run the examples of pages, and rewrite their output and figures: python docs/refresh.py PAGE...

A `text` block straight after a `python` block shows what that prints. A plot that an example saves
is kept in docs/figures, if the page shows it.
"""

import contextlib
import io
import re
import shutil
import sys
import tempfile
import textwrap
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
EXAMPLE = re.compile(r"^```python\n(.*?)^```\n(?:```text\n(.*?)^```\n)?", re.DOTALL | re.MULTILINE)


def run(page: Path, folder: Path) -> list[str]:
    """What each example prints, when run in a folder that holds the data files."""
    shutil.copytree(ROOT / "examples", folder / "examples")
    names, printed = {}, []
    for example in EXAMPLE.finditer(page.read_text()):
        with contextlib.chdir(folder), contextlib.redirect_stdout(io.StringIO()) as output:
            exec(compile(example[1], str(page), "exec"), names)
        lines = output.getvalue().splitlines()
        printed.append("".join(f"{textwrap.fill(line, 100)}\n" for line in lines))
    return printed


def refresh(page: Path) -> None:
    text = page.read_text()
    with tempfile.TemporaryDirectory() as folder:
        printed = iter(run(page, Path(folder)))
        for figure in Path(folder).glob("*.png"):
            if f"figures/{figure.name}" in text:
                shutil.copy(figure, ROOT / "docs" / "figures")

    def with_output(example: re.Match[str]) -> str:
        output = next(printed)
        return (
            example[0]
            if example[2] is None
            else f"```python\n{example[1]}```\n```text\n{output}```\n"
        )

    page.write_text(EXAMPLE.sub(with_output, text))


if __name__ == "__main__":
    for name in sys.argv[1:]:
        refresh(Path(name).resolve())
