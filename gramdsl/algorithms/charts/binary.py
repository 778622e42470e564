"""This module binarises a grammar, and lays out its rules for the chart.

Nonterminals and rules keep their indices. Auxiliary symbols follow them, each with one rule of weight 1,
which derives a terminal inside a longer rule, or the tail of a longer rule.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from gramdsl.algorithms.estimation.linear_algebra import pad_to_lanes
from gramdsl.errors import InputError
from gramdsl.native.lanes import LANES
from gramdsl.native.structs import I32, Array, Struct

NO_SYMBOL = -1
MAX_LINKED_SYMBOLS = 4000
MASK_BITS = 63  # a symbol's bit in a mask is its index modulo this
MAX_BLOCK_SPARSITY = 3  # the ratio of a block's area to that of its non-empty tiles
# Where a block's rules can split a substring. A symbol that has only terminal rules covers one token.
ANY_SPLIT, FIRST_SPLIT, LAST_SPLIT = range(3)

type NumberedRule = tuple[int, tuple[int, ...]]  # a rule's head and body; terminal t is encoded as ~t
type _Tile = tuple[int, int, int]  # a left symbol, a right symbol // LANES, and a head // LANES


class BinaryRule(Struct):
    """A binary rule has a terminal, or up to two symbols. Its unused fields are `NO_SYMBOL`."""

    head: I32
    left: I32
    right: I32
    terminal: I32
    block_offset: I32  # for a rule with two symbols, the index of its weight among the blocks' entries
    transposed_offset: I32  # the same, with each block transposed


class RuleBlock(Struct):
    """A block holds rules with one left symbol, as a dense matrix from right symbols to heads."""

    left: I32
    first_right: I32
    right_count: I32
    first_head: I32
    head_count: I32
    start: I32  # the index of its first entry
    split_kind: I32
    left_mask: int
    right_mask: int


class Link(Struct):
    """A link is a rule by which `head` derives the substring of `child`, if `sibling` derives nothing."""

    rule: I32
    head: I32
    child: I32
    sibling: I32


class BinaryGrammar(Struct):
    """A binary grammar indexes its rules by head, by terminal and by block. It holds no weights."""

    rules: Array[BinaryRule]  # sorted by head
    first_rule: Array[int]  # by head
    lexical_rules: Array[int]  # rule indices, sorted by terminal
    first_lexical_rule: Array[int]  # by terminal, an index into `lexical_rules`
    blocks: Array[RuleBlock]
    block_entry_count: int  # the total size of the blocks
    cubic_pair_count: int  # the number of symbol pairs in the blocks of kind `ANY_SPLIT`
    links: Array[Link]
    nullable_rules: Array[Link]  # rules that can derive the empty string, from `child` and `sibling`
    linked_symbol_count: (
        int  # the symbols in those two arrays are below this value, which there means no symbol
    )
    stride: int  # the symbol count, padded to whole vectors

    def __init__(self, numbered_rules: Sequence[NumberedRule], terminal_count: int) -> None:
        """Binarise `numbered_rules`, which must be sorted by head and include every nonterminal."""
        rows = _binarize_rules(numbered_rules)
        rules = BinaryRule.array(len(rows))
        rules["head"], rules["left"], rules["right"], rules["terminal"] = np.array(rows).T
        symbol_count = int(rules["head"][-1]) + 1
        self.rules = rules
        self.stride = pad_to_lanes(symbol_count)
        self.first_rule = np.searchsorted(rules["head"], np.arange(symbol_count + 1))

        lexical_rules = np.argsort(rules["terminal"], kind="stable")
        self.lexical_rules = lexical_rules
        sorted_terminals = rules["terminal"][lexical_rules]
        self.first_lexical_rule = np.searchsorted(sorted_terminals, np.arange(terminal_count + 1))

        blocks = _build_blocks(rules)
        self.blocks = blocks
        self.block_entry_count = (blocks["right_count"] * blocks["head_count"]).sum()
        self.cubic_pair_count = blocks["right_count"][blocks["split_kind"] == ANY_SPLIT].sum()
        self._build_links(rules, symbol_count)

    def _build_links(self, rules: np.ndarray, symbol_count: int) -> None:
        """Set `links`, `nullable_rules` and the count of linked symbols from `rules`."""
        heads, lefts, rights = rules["head"], rules["left"], rules["right"]
        is_nullable = np.zeros(symbol_count + 1, bool)
        is_nullable[NO_SYMBOL] = True
        while True:
            is_nullable_rule = is_nullable[lefts] & is_nullable[rights] & (rules["terminal"] < 0)
            if is_nullable[heads[is_nullable_rule]].all():
                break
            is_nullable[heads[is_nullable_rule]] = True

        rule_indices = np.arange(len(rules))
        with_left_child = np.column_stack([rule_indices, heads, lefts, rights])
        with_right_child = np.column_stack([rule_indices, heads, rights, lefts])
        left_links = with_left_child[(lefts >= 0) & is_nullable[rights]]
        right_links = with_right_child[(rights >= 0) & is_nullable[lefts]]
        rows = np.vstack([left_links, right_links, with_left_child[is_nullable_rule]]).astype(np.int32)
        linked_count = pad_to_lanes(int(rows[:, 1:].max(initial=-1)) + 1)
        if linked_count > MAX_LINKED_SYMBOLS:
            raise InputError(
                f"a grammar with unit or empty rules must have at most {MAX_LINKED_SYMBOLS:,} symbols, "
                f"got {symbol_count:,} after binarisation"
            )
        self.linked_symbol_count = linked_count
        rows[rows == NO_SYMBOL] = linked_count
        records = rows.ravel().view(Link.array(0).dtype)
        self.links, self.nullable_rules = np.split(records, [len(left_links) + len(right_links)])


def _binarize_rules(numbered_rules: Sequence[NumberedRule]) -> list[tuple[int, int, int, int]]:
    """Return `(head, left, right, terminal)` for each of `numbered_rules`, then for each auxiliary rule."""
    worklist = list(numbered_rules)
    first_auxiliary = numbered_rules[-1][0] + 1
    auxiliary_symbols: dict[tuple[int, ...], int] = {}

    def intern_symbol(body: tuple[int, ...]) -> int:
        if len(body) == 1 and body[0] >= 0:
            return body[0]
        if body not in auxiliary_symbols:
            auxiliary_symbols[body] = first_auxiliary + len(auxiliary_symbols)
            worklist.append((auxiliary_symbols[body], body))
        return auxiliary_symbols[body]

    rows = []
    for head, body in worklist:
        if len(body) > 1:
            rows.append((head, intern_symbol(body[:1]), intern_symbol(body[1:]), NO_SYMBOL))
        elif body and body[0] < 0:
            rows.append((head, NO_SYMBOL, NO_SYMBOL, ~body[0]))
        else:
            rows.append((head, body[0] if body else NO_SYMBOL, NO_SYMBOL, NO_SYMBOL))
    return rows


def _build_blocks(rules: np.ndarray) -> np.ndarray:
    """Return the blocks that hold those of `rules` with two symbols, and set those rules' offsets."""
    rule_indices = np.flatnonzero(rules["right"] >= 0)
    lefts, rights, heads = (rules[field][rule_indices] for field in ("left", "right", "head"))
    tiles = list(zip(lefts.tolist(), (rights // LANES).tolist(), (heads // LANES).tolist(), strict=True))
    groups = _group_tiles(tiles)
    block_by_tile = {tile: index for index, group in enumerate(groups) for tile in group}
    block_indices = np.array([block_by_tile[tile] for tile in tiles], int)

    blocks: np.ndarray = RuleBlock.array(len(groups))
    blocks[["left", "first_right", "right_count", "first_head", "head_count"]] = [
        _compute_bounds(group) for group in groups
    ]
    sizes = blocks["right_count"] * blocks["head_count"]
    blocks["start"] = np.cumsum(sizes) - sizes
    blocks["left_mask"] = 1 << (blocks["left"].astype(int) % MASK_BITS)
    np.bitwise_or.at(blocks["right_mask"], block_indices, 1 << (rights.astype(int) % MASK_BITS))
    is_phrasal = np.bincount(rules["head"], rules["terminal"] < 0) > 0
    has_phrasal_right = np.bincount(block_indices, is_phrasal[rights], len(blocks)) > 0
    blocks["split_kind"] = np.select(
        [~is_phrasal[blocks["left"]], ~has_phrasal_right], [FIRST_SPLIT, LAST_SPLIT], ANY_SPLIT
    )

    rule_blocks = blocks[block_indices]
    starts = rule_blocks["start"]
    rows = rights - rule_blocks["first_right"]
    columns = heads - rule_blocks["first_head"]
    rules["block_offset"][rule_indices] = starts + rows * rule_blocks["head_count"] + columns
    rules["transposed_offset"][rule_indices] = starts + columns * rule_blocks["right_count"] + rows
    return blocks


def _group_tiles(tiles: list[_Tile]) -> list[list[_Tile]]:
    """Group `tiles` into one block per left symbol, or one per tile where that would be mostly zeros."""
    tiles_by_left = defaultdict(list)
    for tile in sorted(set(tiles)):
        tiles_by_left[tile[0]].append(tile)
    groups = []
    for group in tiles_by_left.values():
        _, _, right_count, _, head_count = _compute_bounds(group)
        if right_count * head_count <= MAX_BLOCK_SPARSITY * LANES**2 * len(group):
            groups.append(group)
        else:
            groups += [[tile] for tile in group]
    return groups


def _compute_bounds(tiles: list[_Tile]) -> tuple[int, int, int, int, int]:
    """Return `(left, first_right, right_count, first_head, head_count)` of the block that spans `tiles`."""
    lefts, rows, columns = zip(*tiles, strict=True)
    row_count = max(rows) + 1 - min(rows)
    column_count = max(columns) + 1 - min(columns)
    return lefts[0], LANES * min(rows), LANES * row_count, LANES * min(columns), LANES * column_count
