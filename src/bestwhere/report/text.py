"""Users' names made safe to show, and short enough to fit."""

import re
import textwrap
from collections import defaultdict
from collections.abc import Iterable

# These steer a terminal, reorder the text around them, or cannot be written as XML or UTF-8.
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def visible(text: object) -> str:
    """The text with each control character spelt out, as in "\\n"."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], str(text))


def shortened(name: object, width: int = 30) -> str:
    """The start and the end, since names often differ only in a suffix."""
    text = visible(name)
    if len(text) <= width:
        return text
    kept = width // 2
    return f"{text[:kept]}…{text[len(text) - (width - kept - 1) :]}"


def labels(names: Iterable[object], width: int = 30) -> list[str]:
    """Shortened names. Any that would look alike show the part in which they differ."""
    texts = [visible(name) for name in names]
    short = [shortened(text, width) for text in texts]
    alike = defaultdict(list)
    for place, text in enumerate(texts):
        if len(text) > width:
            alike[short[place]].append(place)
    for places in (places for places in alike.values() if len(places) > 1):
        columns = enumerate(zip(*(texts[place] for place in places), strict=False))
        first = next((at for at, letters in columns if len(set(letters)) > 1), width // 2)
        for place in places:
            short[place] = "…" + shortened(texts[place][max(first - 6, 0) :], width - 1)
    return short


def wrapped(text: object, width: int, most_lines: int | None = None) -> str:
    lines = textwrap.wrap(visible(text), width, max_lines=most_lines, placeholder=" …")
    return "\n".join(lines)
