"""This module dispatches a figure to the function that draws its type."""

from collections.abc import Sequence

from gramdsl.extension.figures import Figure, Matrix, Plot, Plots, StateDiagram, Trees
from gramdsl.report.drawing import canvas
from gramdsl.report.drawing.diagrams import draw_diagram
from gramdsl.report.drawing.matrices import draw_matrix
from gramdsl.report.drawing.plots import draw_plots
from gramdsl.report.drawing.trees import draw_trees
from gramdsl.report.pruning import crop_matrix, prune_diagram


def render_figure(figure: Figure, image_formats: Sequence[str]) -> tuple[dict[str, bytes], str]:
    """Return an image of `figure` in each of `image_formats`, and a note on anything that was omitted."""
    omission_note = ""
    with canvas.apply_style():
        match figure:
            case Plot():
                drawing = draw_plots(Plots([figure]))
            case Plots():
                drawing = draw_plots(figure)
            case Trees():
                drawing = draw_trees(figure)
            case Matrix():
                cropped, omission_note = crop_matrix(figure)
                drawing = draw_matrix(cropped)
            case StateDiagram():
                pruned = prune_diagram(figure)
                drawing = draw_diagram(pruned)
                omission_note = pruned.omission_note
        images = {image_format: canvas.render_image(drawing, image_format) for image_format in image_formats}
    return images, omission_note
