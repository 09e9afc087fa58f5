"""A summary and its pictures as HTML."""

import base64
import re
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from bestwhere.report.summary import Summary
from bestwhere.report.text import visible
from bestwhere.results import Result
from bestwhere.storage import PathLike, replacing

# An option, a flag or an attribute. A user's name is left alone: cautions put it in quotes.
_CODE = re.compile(r"(?<!')`(--[a-z][^`]*|[a-z_]+(?:=[^`]*|\(\))?)`")


def write(result: Result, summary: Summary, path: PathLike) -> None:
    from bestwhere.report.figures import page_pictures

    with replacing(path) as scratch:
        template = _templates().get_template("page.html")
        page = template.render(summary=summary, pictures=page_pictures(result))
        scratch.write_bytes(page.encode())


def render_fragment(summary: Summary) -> str:
    return _templates().get_template("notebook.html").render(summary=summary)


def _prose(text: str) -> Markup:
    pieces = enumerate(_CODE.split(visible(text)))
    return Markup().join(Markup("<code>%s</code>") % own if n % 2 else own for n, own in pieces)


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("bestwhere.report"),
        autoescape=True,
        finalize=lambda value: value if isinstance(value, Markup) else visible(value),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
    environment.filters["prose"] = _prose
    return environment
