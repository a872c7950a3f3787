"""The formats that a run can be written in."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from .summary import Summary

Format = Literal["table", "json", "csv", "markdown", "junit", "html"]

# By name, so that neither `--help` nor a run imports a format that it does not write.
_RENDERERS: dict[Format, str] = {
    "table": "terminal:render_table",
    "json": "data:render_json",
    "csv": "data:render_csv",
    "markdown": "markdown:render_markdown",
    "junit": "junit:render_junit",
    "html": "page:render_html",
}


def render(summary: "Summary", format: Format) -> str:
    return resolve_name(f"{__package__}.{_RENDERERS[format]}")(summary)
