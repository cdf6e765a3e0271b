"""The page of `weigh view`, which a notebook shows inline."""

import html
import json
from dataclasses import dataclass, field
from typing import Unpack

from weigh import _core
from weigh._call import encode, run, warn
from weigh.options import Source, ViewOptions
from weigh.results import Evaluation

USUAL_HEIGHT = 800


@dataclass(frozen=True)
class Page:
    """One HTML file that needs nothing else."""

    html: str = field(repr=False)
    height: int = USUAL_HEIGHT  # of its frame in a notebook, in pixels

    def save(self, path: Source, *, force: bool = False) -> None:
        """Replaces an earlier page, but any other file only with `force`."""
        _core.write_page(encode(path), self.html.encode(), force)

    def _repr_html_(self) -> str:
        # Without a base of its own, the page's links would lead to the notebook's address.
        framed = self.html.replace("<title>", '<base href="about:srcdoc"><title>', 1)
        return (
            f'<iframe title="weigh" sandbox="allow-scripts" srcdoc="{html.escape(framed)}" '
            f'style="width: 100%; height: {int(self.height)}px; border: 0"></iframe>'
        )


def view(*sources: Source, height: int = USUAL_HEIGHT, **options: Unpack[ViewOptions]) -> Page:
    """Draws models; with none, the built-in profiles. Fit opens on the machine that `options` name."""
    data = run("view", sources, options)
    warn(json.loads(data)["warnings"], 1)
    return Page(_core.models_page(data).decode(), height)


def plot(result: Evaluation, *, height: int = USUAL_HEIGHT) -> Page:
    """Draws what `evaluate` or `pick` returned."""
    if not isinstance(result, dict) or "candidates" not in result:
        raise TypeError("plot takes the result of evaluate or pick. For a model, use view.")
    return Page(_core.results_page(json.dumps(result).encode()).decode(), height)
