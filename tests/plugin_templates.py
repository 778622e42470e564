"""The source of the plugins that `gramdsl new` writes."""

from string import Template

from gramdsl.cli.scaffolding import TEMPLATES


def render_template(template, name):
    """Return the module that `gramdsl new TEMPLATE NAME` writes."""
    text = (TEMPLATES / template / "gramdsl_NAME.py.template").read_text("utf-8")
    return Template(text).substitute(name=name)
