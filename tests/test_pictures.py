"""Pictures of trees that are saved outside a report."""

from xml.etree import ElementTree

import pytest

from gramdsl.api import InputError, Tree, save_trees

PARSE_TREE = Tree("S", (Tree("NP", (Tree("$x^2$"),)), Tree("VP", (Tree("<C-v>"), Tree('"'), Tree("鳥")))))


def read_text_positions(path):
    elements = ElementTree.parse(path).iterfind(".//{*}text")
    return {element.text: (float(element.get("x")), float(element.get("y"))) for element in elements}


def test_labels_are_literal_with_leaves_in_order_below_their_parents(tmp_path):
    save_trees([("a caption", PARSE_TREE)], tmp_path / "tree.svg")
    positions = read_text_positions(tmp_path / "tree.svg")
    assert positions["$x^2$"] < positions["<C-v>"] < positions['"'] < positions["鳥"]
    assert positions["a caption"][1] < positions["S"][1] < positions["VP"][1] < positions['"'][1]


@pytest.mark.parametrize(("name", "signature"), [("a.pdf", b"%PDF"), ("a.PNG", b"\x89PNG")])
def test_the_suffix_selects_the_image_format(tmp_path, name, signature):
    save_trees([("", PARSE_TREE)], tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(signature)


@pytest.mark.parametrize(("name", "message"), [("a.gif", ".svg, .pdf or .png"), ("no/a.svg", "cannot write")])
def test_a_bad_path_is_an_input_error(tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        save_trees([("", PARSE_TREE)], tmp_path / name)


def test_a_tree_may_be_deeper_than_the_stack(tmp_path):
    tree = Tree("leaf")
    for _ in range(1200):
        tree = Tree("S", (tree,))
    save_trees([("deep", tree)], tmp_path / "deep.svg")
    assert read_text_positions(tmp_path / "deep.svg").keys() == {"deep", "S", "leaf"}
