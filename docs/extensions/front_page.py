"""The README as the site's front page, whose table of pages also makes the sidebar."""

import re
import shutil

_ROW = re.compile(r"^\| \*\*(.+?)\*\* \||^\| \[(.+?)\]\((\S+)\.md\) \|", re.MULTILINE)
_REFERENCE = ["fitting", "fit", "summaries", "circle", "plots", "simulating", "many", "mastiff"]


def _add_contents(app, docname, source):
    if docname == app.config.root_doc:
        sections = []
        for caption, title, page in _ROW.findall(source[0]):
            if caption:
                sections.append(["```{toctree}", ":hidden:", f":caption: {caption}", ""])
            else:
                sections[-1].append(f"{title} <{page}>")
        source[0] += "".join("\n".join(["", *lines, "```", ""]) for lines in sections)
    elif docname == "docs/api":
        pages = "\n".join(f"reference/{page}" for page in _REFERENCE)
        source[0] += f"\n```{{toctree}}\n:hidden:\n\n{pages}\n```\n"


def _write_index(app, error):
    if error is None:
        shutil.copy(app.outdir / f"{app.config.root_doc}.html", app.outdir / "index.html")


def setup(app):
    app.connect("source-read", _add_contents)
    app.connect("build-finished", _write_index)
