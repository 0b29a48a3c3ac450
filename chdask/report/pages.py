"""Filling in the templates. Whatever they are given is escaped."""

import functools
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from chdask.report import palette, words
from chdask.version import __version__

TEMPLATES = Path(__file__).with_name("templates")


def page_name(time: np.datetime64) -> str:
    """A date's page, from the report's folder."""
    return f"dates/{str(time.astype('M8[m]')).replace(':', '')}.html"


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals |= {"version": __version__, "words": words, "palette": palette}
    environment.filters |= {"number": words.number, "sentence": words.sentence}
    return environment


def render(template: str, **values: Any) -> str:
    """A template's text."""
    return _environment().get_template(template).render(**values)
