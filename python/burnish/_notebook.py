"""What a notebook shows: progress that updates in place, and results as tables."""

import html
import sys
import time
from collections.abc import Iterable, Sequence
from typing import Any


def table(header: Sequence[str], rows: Iterable[Sequence[object]], caption: str = "") -> str:
    def line(tag: str, cells: Sequence[object]) -> str:
        texts = (f"{cell:.4g}" if isinstance(cell, float) else "" if cell is None else str(cell) for cell in cells)
        return "<tr>" + "".join(f"<{tag}>{html.escape(text)}</{tag}>" for text in texts) + "</tr>"

    heading = f"<caption>{html.escape(caption)}</caption>" if caption else ""
    return f"<table>{heading}{line('th', header)}{''.join(line('td', row) for row in rows)}</table>"


def curve(losses: Sequence[float]) -> str:
    """The training loss, with neighbouring steps averaged."""
    width, height, most_points = 360, 90, 120
    each = -(-len(losses) // most_points) or 1
    means = [sum(part) / len(part) for part in (losses[i : i + each] for i in range(0, len(losses), each))]
    if len(means) < 2:
        return ""
    least, spread = min(means), max(means) - min(means) or 1
    points = " ".join(
        f"{width * i / (len(means) - 1):.1f},{height * (1 - (mean - least) / spread):.1f}"
        for i, mean in enumerate(means)
    )
    return (
        f'<svg width="{width}" height="{height}" viewBox="-2 -2 {width + 4} {height + 4}" role="img" '
        f'aria-label="training loss"><polyline points="{points}" fill="none" stroke="currentColor"/></svg>'
        f"<p>Training loss, from {means[0]:.4g} to {means[-1]:.4g} in {len(losses):,} steps</p>"
    )


class Progress:
    """One line of a cell's output. Outside a notebook it shows nothing."""

    def __init__(self) -> None:
        ipython = sys.modules.get("IPython")
        self.is_shown = ipython is not None and hasattr(ipython.get_ipython(), "kernel")
        self._handle: Any = None
        self._due = 0.0

    def show(self, done: int, total: int, text: str, *, is_urgent: bool = False) -> None:
        """A total of zero is one that is not known."""
        if not self.is_shown or (time.monotonic() < self._due and not is_urgent):
            return
        self._due = time.monotonic() + 0.25
        bar = f'<progress value="{done}" max="{total}"></progress>' if total else "<progress></progress>"
        bundle = {"text/html": f"{bar} {html.escape(text)}", "text/plain": text}
        if self._handle is None:
            self._handle = sys.modules["IPython.display"].display(bundle, raw=True, display_id=True)
        else:
            self._handle.update(bundle, raw=True)
