"""The vignettes as pages, from the notebooks that `make vignettes` ran, and their thumbnails."""

import base64
import io
import re

import nbformat
from PIL import Image, ImageOps

_ENTRY = re.compile(r"^- \[(.+?)\]\(\.\./vignettes/(\w+)\.py\)", re.MULTILINE)


def _notebook(app, name):
    return app.srcdir / "build" / "vignettes" / f"{name}.ipynb"


def _write_thumbnail(app, name):
    """Of the plot whose cell is tagged "thumbnail". Returns its path within the source."""
    cells = nbformat.read(_notebook(app, name), as_version=4).cells
    (cell,) = (cell for cell in cells if "thumbnail" in cell.metadata.get("tags", []))
    plot = Image.open(io.BytesIO(base64.b64decode(cell.outputs[-1].data["image/png"])))
    path = app.doctreedir / f"{name}.png"
    path.parent.mkdir(parents=True, exist_ok=True)
    ImageOps.pad(plot.convert("RGB"), (720, 480), color="white").save(path)
    return f"/{path.relative_to(app.srcdir, walk_up=True)}"


def _read(app, docname, source):
    folder, _, name = docname.partition("/")
    if folder == "vignettes":
        source[0] = _notebook(app, name).read_text()
    elif docname == "docs/gallery":
        pages = "\n".join(f"{title} <../vignettes/{x}>" for title, x in _ENTRY.findall(source[0]))

        def card(entry):
            title, name = entry.groups()
            picture = f"![]({_write_thumbnail(app, name)})"
            return f"- [{picture} **{title}**](../vignettes/{name}.py)"

        source[0] = _ENTRY.sub(card, source[0]) + f"\n```{{toctree}}\n:hidden:\n\n{pages}\n```\n"


def _settings(app, config):
    config.nb_custom_formats = {".py": ["nbformat.reads", {"as_version": 4}]}
    config.nb_execution_mode = "off"


def setup(app):
    app.connect("config-inited", _settings, priority=100)
    app.connect("source-read", _read)
