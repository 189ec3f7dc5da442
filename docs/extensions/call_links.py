"""Links code such as `estimate` or `fit.mass(...)` to its entry in the reference."""

import re

from docutils import nodes
from sphinx.util.nodes import make_refnode

_CALL = re.compile(r"(?:sm\.|stanmix\.)?(fit\.)?([\w.]+)(?:\(.*\))?")
_NO_LINKS = (nodes.reference, nodes.title)


def _link(app, doctree, docname):
    objects = app.env.domains.python_domain.objects
    for node in list(doctree.findall(nodes.literal)):
        call = _CALL.fullmatch(node.astext())
        if not call or isinstance(node.parent, _NO_LINKS):
            continue
        if entry := objects.get(f"stanmix.{'Fit.' * bool(call[1])}{call[2]}"):
            link = make_refnode(app.builder, docname, entry.docname, entry.node_id, node.deepcopy())
            node.replace_self(link)


def setup(app):
    app.connect("doctree-resolved", _link)
