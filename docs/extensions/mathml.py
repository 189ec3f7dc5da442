"""Equations as MathML, which browsers draw by themselves, so that the site reads offline."""

from docutils import nodes
from docutils.utils.math.latex2mathml import tex2mathml


def _visit(translator, node):
    translator.body.append(tex2mathml(node.astext(), as_block=isinstance(node, nodes.math_block)))
    raise nodes.SkipNode


def setup(app):
    app.add_html_math_renderer("mathml", (_visit, None), (_visit, None))
