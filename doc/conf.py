"""Sphinx's settings. The build needs ironic-lite installed, and Graphviz's dot."""

import re
import sys
from pathlib import Path

from sphinx.application import Sphinx

import ironic_lite

sys.path.insert(0, str(Path(__file__).parent / "_ext"))

project = "ironic-lite"
release = ironic_lite.__version__
extensions = ["myst_parser", "sphinx.ext.graphviz", "reference"]
exclude_patterns = ["_build"]
myst_heading_anchors = 3
myst_enable_extensions = ["deflist"]
graphviz_output_format = "svg"
smartquotes = False  # it would turn --flags into dashes

html_theme = "furo"
html_title = f"{project} {release}"
html_show_copyright = False


def _unlink_repository_paths(app: Sphinx, page: str, source: list[str]) -> None:
    """A link out of doc/ works in the repository; the HTML shows its path. A broken one is left to warn."""
    folder = (app.srcdir / page).parent

    def replace(link: re.Match[str]) -> str:
        target = (folder / link[1]).resolve()
        is_outside = target.exists() and not target.is_relative_to(app.srcdir)
        return f"`{target.relative_to(app.srcdir.parent)}`" if is_outside else link[0]

    source[0] = re.sub(r"\[[^]]+]\((\.\./[^)]+)\)", replace, source[0])


def setup(app: Sphinx) -> None:
    app.connect("source-read", _unlink_repository_paths)
