"""A report as one HTML file, with no script and nothing to fetch."""

from itertools import count

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from app.problems import printable
from app.reports.page import Report, ReportTable
from app.reports.plots import svg

CONTENT_SECURITY_POLICY = "default-src 'none'; style-src 'unsafe-inline'"


def _finalised(value: object) -> object:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


_environment = Environment(
    loader=PackageLoader("app.reports"),
    autoescape=True,
    undefined=StrictUndefined,
    finalize=_finalised,
    trim_blocks=True,
    lstrip_blocks=True,
)
_environment.tests["table"] = lambda part: isinstance(part, ReportTable)


def render(page: Report) -> str:
    salts = map(str, count())
    template = _environment.get_template("page.html")
    return template.render(page=page, policy=CONTENT_SECURITY_POLICY, svg=lambda plot: svg(plot, next(salts)))
