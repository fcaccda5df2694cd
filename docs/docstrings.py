"""Turns the Sphinx markup of the docstrings, which follow PyG's, into Markdown for MkDocs."""

import re

import griffe

REWRITES = [
    (r"\.\. math::\n((?:    .*\n?)+)", lambda m: f"$${' '.join(m[1].split())}$$\n"),
    (r":math:`([^`]+)`", r"$\1$"),
    (r":(?:class|meth|func):`(?:~[\w.]+\.)?([^`]+)`", r"`\1`"),
]


class SphinxMarkup(griffe.Extension):
    def on_instance(self, *, obj, **_):
        if obj.docstring:
            for pattern, replacement in REWRITES:
                obj.docstring.value = re.sub(pattern, replacement, obj.docstring.value)
