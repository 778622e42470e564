"""This module has generators for twenty languages that the search was not tuned on."""

from collections.abc import Callable
from random import Random

type Tokens = list[str]
type Generator = Callable[[Random], Tokens]

# This maps the name of a language to its class and its generator.
LANGUAGES: dict[str, tuple[str, Generator]] = {}

NOUNS = {"singular": ["cat", "dog", "owl"], "plural": ["cats", "dogs"]}
VERBS = {"singular": ["sees", "runs"], "plural": ["see", "run"]}


def register_language(language_class: str) -> Callable[[Generator], Generator]:
    """Return a decorator that adds the function `sample_NAME` to `LANGUAGES` as NAME."""

    def register_generator(generator: Generator) -> Generator:
        LANGUAGES[generator.__name__.removeprefix("sample_")] = language_class, generator
        return generator

    return register_generator


def sample_geometric(random: Random, continue_probability: float) -> int:
    """Return a count of at least 1, which is incremented with `continue_probability` at each step."""
    count = 1
    while random.random() < continue_probability:
        count += 1
    return count


def sample_negative_binomial(random: Random) -> int:
    """Return a count of at least 1, with a mean of 7/3."""
    return sample_geometric(random, 0.4) + sample_geometric(random, 0.4) - 1


def sample_inflections(random: Random) -> list[str]:
    return random.choices(["singular", "plural"], [2, 1], k=sample_geometric(random, 0.45))


@register_language("finite")
def sample_commands(random: Random) -> Tokens:
    noun = random.choice(["door", "gate", "lid"])
    prefix = ["please"] if random.random() < 0.3 else []
    return [*prefix, random.choice(["open", "shut"]), "the", noun]


@register_language("finite")
def sample_harmony(random: Random) -> Tokens:
    vowels = random.choice(["ie", "ou"])
    return [random.choice(phonemes) for phonemes in ("kt", vowels, "kt", vowels)]


@register_language("regular")
def sample_song(random: Random) -> Tokens:
    motifs = []
    for _ in range(sample_geometric(random, 0.5)):
        motifs += ["up", *["trill"] * sample_geometric(random, 0.4)]
    return ["intro"] * sample_geometric(random, 0.3) + motifs + ["buzz"]


@register_language("regular")
def sample_thirds(random: Random) -> Tokens:
    tokens: Tokens = []
    while not tokens or tokens.count("1") % 3 or random.random() < 0.4:
        tokens.append(random.choice("01"))
    return tokens


@register_language("regular")
def sample_distant_agreement(random: Random) -> Tokens:
    inflection = random.choice(list(NOUNS))
    noun = random.choice(NOUNS[inflection])
    modifiers = ["of", "it"] * (sample_geometric(random, 0.5) - 1)
    return [noun, *modifiers, random.choice(VERBS[inflection])]


@register_language("regular")
def sample_syllables(random: Random) -> Tokens:
    phonemes = {"C": "pt", "V": "ai", "N": "n"}
    templates = random.choices(["CV", "CVN", "V"], [5, 2, 1], k=sample_negative_binomial(random))
    return [random.choice(phonemes[slot]) for slot in "".join(templates)]


@register_language("regular")
def sample_doubled_notes(random: Random) -> Tokens:
    return [note for note in random.choices("xyz", k=sample_geometric(random, 0.5)) for _ in range(2)]


@register_language("non-regular")
def sample_nested_agreement(random: Random) -> Tokens:
    inflections = sample_inflections(random)
    nouns = [random.choice(NOUNS[inflection]) for inflection in inflections]
    return nouns + [random.choice(VERBS[inflection]) for inflection in reversed(inflections)]


@register_language("non-regular")
def sample_crossed_agreement(random: Random) -> Tokens:
    inflections = sample_inflections(random)
    return [random.choice(lexicon[inflection]) for lexicon in (NOUNS, VERBS) for inflection in inflections]


@register_language("non-regular")
def sample_crossed_with_a_marker(random: Random) -> Tokens:
    classes = random.choices("12", k=sample_geometric(random, 0.55))
    nouns = [f"N{word_class}" for word_class in classes]
    verbs = [f"V{word_class}{random.choice('ab')}" for word_class in classes]
    return [*nouns, "have", *verbs]


@register_language("non-regular")
def sample_relative_clauses(random: Random) -> Tokens:
    inflection = random.choice(list(NOUNS))
    clause = ["that", *sample_relative_clauses(random)] if random.random() < 0.45 else []
    return ["the", random.choice(NOUNS[inflection]), *clause, random.choice(VERBS[inflection])]


@register_language("non-regular")
def sample_two_brackets(random: Random) -> Tokens:
    def sample_group(probability: float) -> Tokens:
        opening, closing = random.choice([("[", "]"), ("<", ">")])
        if random.random() >= probability:
            return []
        return [opening, *sample_group(0.35), closing, *sample_group(0.2)]

    return sample_group(1)


@register_language("non-regular")
def sample_polish_notation(random: Random) -> Tokens:
    arities = {"x": 0, "not": 1, "and": 2}
    tokens = []
    missing_operands = 1
    while missing_operands:
        tokens += random.choices(list(arities), [6, 1.5, 2.5])
        missing_operands += arities[tokens[-1]] - 1
    return tokens


@register_language("non-regular")
def sample_three_to_two(random: Random) -> Tokens:
    count = sample_negative_binomial(random)
    return ["p"] * 3 * count + ["q"] * 2 * count


@register_language("non-regular")
def sample_either_or(random: Random) -> Tokens:
    pairs = random.choices([("if", "then"), ("either", "or")], k=sample_geometric(random, 0.5))
    tokens = ["it"]
    for opening, closing in reversed(pairs):
        tokens = [opening, *tokens, closing, "it"]
    return tokens


@register_language("non-regular")
def sample_three_counts(random: Random) -> Tokens:
    count = sample_negative_binomial(random)
    return ["lo"] * count + ["mid", "hi"] * count + ["lo"] * count


@register_language("non-regular")
def sample_echo(random: Random) -> Tokens:
    call = random.choices(["hok", "krak", "boom"], [3, 2, 1], k=sample_geometric(random, 0.5))
    return [*call, "pause", *call]


@register_language("non-regular")
def sample_rising_runs(random: Random) -> Tokens:
    tokens = []
    for run_length in range(1, sample_geometric(random, 0.55) + 1):
        tokens += ["tap"] * run_length + ["rest", "rest"]
    return tokens


@register_language("non-regular")
def sample_powers_of_three(random: Random) -> Tokens:
    count: int = 3 ** min(sample_geometric(random, 0.3) - 1, 5)
    return ["s"] + ["o"] * count


@register_language("non-regular")
def sample_two_crossed_counts(random: Random) -> Tokens:
    u_count = sample_geometric(random, 0.5)
    v_count = sample_geometric(random, 0.4)
    return ["u"] * u_count + ["v"] * v_count + ["w"] * 2 * u_count + ["z"] * v_count
