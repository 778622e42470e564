"""These tests check the parsing, checking and printing of specs and programs.

To accept a changed error message, write the stderr of `gramdsl check` to the bad spec's .txt file.
"""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import brute_force
from gramdsl.api import InputError, Registry, Source, Span
from gramdsl.compiler.programs import CheckedProgram
from gramdsl.compiler.spec import check_spec
from gramdsl.syntax.formatting import format_options
from gramdsl.syntax.quoting import quote, unquote
from support import EXAMPLES, ROOT, create_family, load_fleet_family

BAD_SPECS = Path(__file__).parent / "bad_specs"


@pytest.mark.parametrize("name", sorted(path.stem for path in BAD_SPECS.glob("*.gram")))
def test_every_error_is_reported_at_its_location(gramdsl, monkeypatch, name):
    monkeypatch.chdir(BAD_SPECS)
    result = gramdsl("check", f"{name}.gram")
    assert (result.status, result.out) == (2, "")
    assert result.err == Path(f"{name}.txt").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "path", [*EXAMPLES.glob("*.gram"), *(ROOT / "grammars").glob("*.gram")], ids=lambda path: path.name
)
def test_shipped_specs_have_no_errors(gramdsl, path):
    assert gramdsl("check", path).status == 0


def test_spec_with_byte_order_mark_and_crlf_is_accepted(gramdsl):
    Path("a.gram").write_text((EXAMPLES / "copy.gram").read_text(), encoding="utf-8-sig", newline="\r\n")
    assert gramdsl("check", "a.gram").status == 0


def test_imports_are_relative_and_export_only_definitions(gramdsl):
    Path("lib").mkdir()
    Path("lib/base.gram").write_text("hypotheses H(x: Str) -> Str { Str -> x }  model imported = program(H)")
    Path("lib/more.gram").write_text('import "base.gram"')
    Path("top.gram").write_text('import "lib/more.gram"  import "lib/base.gram"  model top = program(H)')
    assert "Models: top." in gramdsl("check", "top.gram").out


@pytest.mark.parametrize(
    ("weights", "expected_fraction"),
    [(("", ""), 0.5), (("[1e-05]", "[3E-5]"), 0.25), (("[1/2]", "[.5]"), 0.5)],
)
def test_rule_weights_accept_every_number_format(weights, expected_fraction):
    family = create_family(
        'hypotheses H(x: Str) -> Str {{ Str -> x {} | "" {} }} model m = program(H)'.format(*weights)
    )
    first, second = (rule.weight for rule in family.hypotheses.rules["Str"])
    assert first / (first + second) == pytest.approx(expected_fraction)


def test_formatted_options_parse_back_to_equal_values():
    source = load_fleet_family().hypotheses.source
    family = create_family(
        f"{source} model m = program(Fleet, 1..5 by 2, sampler: tempering(3, 7.5, ladder: geometric))"
    )
    reparsed = create_family(f"{source} model m = {format_options(family)}")
    assert (reparsed.factors, reparsed.sampler, reparsed.limits) == (
        range(1, 6, 2),
        family.sampler,
        family.limits,
    )


@given(st.integers(0, 10**9))
def test_program_text_round_trips_on_one_line_and_indented(seed):
    text = brute_force.format_program(brute_force.generate_random_program(seed, "ab"))
    program = CheckedProgram.from_source(Source("test", text), load_fleet_family().hypotheses)
    assert program.text == text
    assert (
        CheckedProgram.from_source(Source("test", program.indented_text), load_fleet_family().hypotheses)
        == program
    )


@given(st.text(min_size=1), st.sampled_from("'\""))
def test_unquote_inverts_quote_for_any_symbol(symbol, mark):
    quoted = quote(symbol, mark)
    assert quoted.isprintable()
    assert unquote(Span(Source("test", quoted), 0, len(quoted))) == symbol


SPEC = (EXAMPLES / "copy.gram").read_text()


@given(st.integers(0, len(SPEC)), st.integers(0, 12), st.text("(){}[]\"'|:,.->/\\#\n 019xe", max_size=4))
def test_mutated_spec_is_accepted_or_raises_input_error(start, length, inserted):
    try:
        spec = check_spec(Source("test.gram", SPEC[:start] + inserted + SPEC[start + length :]), Registry())
    except InputError as error:
        assert "test.gram:" in str(error)
    else:
        assert len(spec.models) <= 1


def test_nesting_beyond_the_depth_limit_is_rejected():
    def parse_nested_program(depth):
        return CheckedProgram.from_source(
            Source("test", f"F0(x) = {'head(' * depth}x{')' * depth}"), load_fleet_family().hypotheses
        )

    assert parse_nested_program(200).indented_text.count("head") == 200
    with pytest.raises(InputError, match="nested more than 200"):
        parse_nested_program(5000)
