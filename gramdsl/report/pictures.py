"""This module saves pictures outside a report."""

from collections.abc import Sequence
from pathlib import Path

from gramdsl.atomic import write_output_file
from gramdsl.errors import InputError
from gramdsl.extension.figures import Tree, Trees

IMAGE_FORMATS = "svg", "pdf", "png"


def save_trees(trees: Sequence[tuple[str, Tree]], path: Path, *, overwrite: bool = False) -> None:
    """Draw the (caption, tree) pairs in `trees` to `path`, in the image format that its suffix names."""
    image_format = path.suffix[1:].casefold()
    if image_format not in IMAGE_FORMATS:
        raise InputError(f"cannot infer an image format from {path}", hint="end it in .svg, .pdf or .png")
    from gramdsl.report.drawing import canvas
    from gramdsl.report.drawing.trees import draw_trees

    with canvas.apply_style():
        image = canvas.render_image(draw_trees(Trees(trees)), image_format)
    write_output_file(path, image, overwrite=overwrite)
