"""Sphinx's settings. The source folder is the repository, so a link means the same in both."""

import sys
from importlib import metadata
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent / "extensions"))

project = "stanmix"
release = metadata.version(project)
extensions = [
    "myst_nb",
    "sphinx.ext.autodoc",
    "sphinx.ext.napoleon",
    "call_links",
    "front_page",
    "gallery",
    "mathml",
]

root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "docs/*.md", "docs/reference/*", "vignettes/*.py"]
exclude_patterns = [".*", "build", "dist"]

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3

# Quotes stay straight, since quoted values get copied into code.
smartquotes_action = "D"
default_role = "literal"
autodoc_member_order = "bysource"
autodoc_typehints = "none"
napoleon_attr_annotations = False
napoleon_use_rtype = False
toc_object_entries_show_parents = "hide"

html_math_renderer = "mathml"
html_theme = "furo"
html_title = f"{project} {release}"
html_static_path = ["static"]
html_css_files = ["site.css"]
html_copy_source = False
html_show_copyright = False
