import pytest

from gramdsl.api import InputError, Source
from gramdsl.data.plain import Lines


def read_counts(text, **options):
    data = Lines(**options).read(Source("data.txt", text))
    return [(data.sequence(row), int(data.counts[row])) for row in range(len(data.counts))]


TOKENS = [(("up", "down"), 2), (("up",), 1), ((), 1)]


@pytest.mark.parametrize(
    "text",
    [
        "up down\nup\nup down\nε",
        "up,down,\nup,,\n,,\nup,down,\nε,,\n",
        "up; down\n\nup\nup ;down \n ε",
        "up\tdown\nup\t\nup\tdown\nε\t",
        '"up","down"\n"up"\n"up","down"\n"ε"',
        "up down\t2\nup\t1\nε\t1\n",
        "up,down\t1\t\nup\t 1\n\t\nup,down\t1\nε\t1\n",
    ],
)
def test_token_formats_are_equivalent(text):
    assert read_counts(text) == TOKENS


@pytest.mark.parametrize("text", ["ab\naB\nab", "ab \n\n aB\nab\t\n", "ab\t2\naB\t1"])
def test_character_formats_are_equivalent(text):
    assert read_counts(text) == [(("a", "b"), 2), (("a", "B"), 1)]


def test_bom_line_ends_and_normalization_do_not_change_the_digest(tmp_path):
    (tmp_path / "windows").write_bytes("\ufeffe\u0301a\t2\r\na\t1\r\n".encode())
    (tmp_path / "clean").write_bytes("éa\t2\na\t1".encode())
    assert Lines().read(tmp_path / "windows").digest == Lines().read(tmp_path / "clean").digest


def test_labels_stay_as_typed():
    labels = ("0", "5", "2", "NA", "007", "AGR(S)-DW", "I11.4", "<C-v>", '"', "=1+1", '"')
    assert read_counts(" ".join(labels)) == [(labels, 1)]


def test_one_tabbed_number_does_not_make_counts():
    assert read_counts("a\t1\nb c") == [(("a", "1"), 1), (("b", "c"), 1)]


def test_a_first_line_of_rare_words_is_data_where_rare_words_are_common():
    assert len(read_counts("".join(f"w{n} v{n}\n" for n in range(20)))) == 20


@pytest.mark.parametrize("text", ["ab,,3\nb,,1", "ab 3\nb 1", '"ab";"3"\n"b";"1"', "ab\t3.0\nb\t1.0"])
def test_declared_counts_are_the_last_cell(text):
    assert read_counts(text, counts=True) == [(("a", "b"), 3), (("b",), 1)]


def test_numbers_that_were_symbols_stay_symbols():
    later_reader = Lines().like(Lines().read(Source("train", "1\t2\t3\n2\t1\n3\t1\t2")))
    assert later_reader.read(Source("test", "1\t2\n2\t3")).sequence(0) == ("1", "2")


def test_options_override_detection():
    assert read_counts("long call,b", split="comma") == [(("long call", "b"), 1)]
    assert read_counts("up\ndown", split="tokens") == [(("up",), 1), (("down",), 1)]
    assert read_counts("a\t1\nb\t2", counts=False) == [(("a", "1"), 1), (("b", "2"), 1)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("string\tcount\nab\t3\naabb\t1", "data.txt:1:1: error: most lines end in a count"),
        ("ab\t3\n\naabb\t0\na\t1", "data.txt:3:1: error: most lines end in a count"),
        ("ab,3\naabb,1", "the second like a count"),
        ("Calls\ncall,time\na,0.5\nb,1.5\na,2", "data.txt:2:1: error: this looks like the header"),
        ("ab\t3.0\naabb\t1.0", "the second like a count"),
        ("ab\t3\naabb\t1\nTotal\t4", "data.txt:3:1: error: this looks like the total"),
        ("sequence\n" + "ab\naabb\n" * 6, "data.txt:1:1: error: this is unlike every other line"),
        ("Bird 7\nfirst,second\n" + "up,down\nup\n" * 6, "data.txt:1:1: error: this is unlike"),
        (
            "My strings\n" + "".join(f"{'ab' * n}\n" for n in range(1, 12)),
            "data.txt:1:1: error: this is unlike",
        ),
        ("form,freq\nab,3\naabb,1", "the second like a count"),
        ("".join(f"{'the,' * n}dog,,{n}\n" for n in range(1, 12)), "one number, at one end"),
        ("".join(f"   {n} {'ab' * n}\n" for n in range(1, 12)), "one number, at one end"),
        ('the dog runs\n"the cat, sadly, sleeps"', "data.txt:1:1: error: a space separates symbols here"),
        ("\n ,\n", "has no sequences"),
    ],
)
def test_ambiguous_files_are_rejected_with_the_cause(text, message):
    with pytest.raises(InputError) as raised:
        read_counts(text)
    assert message in str(raised.value)


def test_other_encodings_are_rejected(tmp_path):
    (tmp_path / "old").write_bytes("a\né".encode("latin-1"))
    with pytest.raises(InputError, match="old:2: this is not UTF-8"):
        Lines().read(tmp_path / "old")
