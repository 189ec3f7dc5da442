"""Read a Stan program as one self-contained text."""

import re
import textwrap
from pathlib import Path

# Comments and strings are matched too, so that a directive inside one is passed over.
_COMMENT_STRING_OR_INCLUDE = re.compile(
    r"""//[^\n]*|/\*[^*]*\*+(?:[^/*][^*]*\*+)*/|"[^"\n]*"|"""
    r"""\#include\s+(?:"([^"\n]+)"|<([^>\n]+)>|(\S+))"""
)


def read_with_includes(source: Path) -> str:
    """The program, with each #include replaced by the file it names, relative to its folder.

    The same text is hashed and compiled, so an edit during a compile cannot poison the cache.
    """

    def expand(file: Path, includers: tuple[Path, ...]) -> str:
        if file in includers:
            raise ValueError(f"{file} includes itself. Remove the circular #include.")
        if not file.is_file():
            origin = f", which {includers[-1]} includes" if includers else ""
            raise ValueError(f"There is no Stan file {file}{origin}. Check the name.")

        def replace(match: re.Match[str]) -> str:
            if match.lastindex is None:
                return match[0]
            text = expand(source.parent / match[match.lastindex], (*includers, file))
            before = match.string[match.string.rfind("\n", 0, match.start()) + 1 : match.start()]
            return textwrap.indent(text, before).lstrip(" ") if before.isspace() else text

        return _COMMENT_STRING_OR_INCLUDE.sub(replace, file.read_text(encoding="utf-8"))

    return expand(source, ())
