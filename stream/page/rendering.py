"""The page's templates and its two assets."""

from forecase.reporting.rendering import templates

_templates = templates("forecase.stream.page")


def render(template: str, **values: object) -> str:
    return _templates.get_template(template).render(values)
