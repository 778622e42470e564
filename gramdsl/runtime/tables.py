"""This module lays out a hypothesis grammar as flat tables, and a program as a derivation from them."""

from gramdsl.native.kernels import kernel
from gramdsl.native.structs import I32, U16, Array, Struct

# The kinds of template step and of term. Code compares them with `<`, so their order matters: leaves come
# before APPLY, and factor calls come last.
HOLE = 0  # the value of a child nonterminal
WORD = 1  # a constant that fits in a word
STRING = 2  # a string literal
SAMPLED_CONSTANT = 3  # the real constant that is stored in the derivation's node
PARAMETER = 4
APPLY = 5  # a deterministic primitive
FORK = 6  # a random primitive
CHOICE = 7  # a FORK whose outcomes were computed by constant folding
IF = 8
CALL = 9
MEMO = 10  # a memoised CALL


class TemplateStep(Struct):
    """A template step is one operation of a rule's template. The steps are in postfix order."""

    kind: I32
    count: I32  # the operand count; or the index of a hole or parameter; or the length of a string
    value: int  # a word; or a string's start index in `Tables.literals`; or a primitive's address
    syntax_hash: int  # a hash of the step's text
    has_boxed_result: bool
    empty_is_neutral: bool
    undoes: int  # the address of the primitive that this one inverts, or 0


class CompiledRule(Struct):
    """A compiled rule holds a grammar rule's weights and its ranges in the arrays of `Tables`."""

    nonterminal: I32
    holes: I32  # the hole count
    first_hole: I32  # an index into `Tables.holes`
    steps: I32  # the step count
    first_step: I32  # an index into `Tables.steps`
    log_probability: float  # normalised over the rules of its nonterminal
    proposal_weight: float  # relative to the same rules, but not normalised
    # If `width` is not zero, each node of this rule has a constant that is uniform on [low, low + width].
    low: float
    width: float
    log_density: float


class Nonterminal(Struct):
    """A nonterminal is a contiguous range of `Tables.rules`."""

    first_rule: I32
    rules: I32  # the rule count


class Tables(Struct):
    """These tables hold a grammar in the form that kernels read. Every factor derives from nonterminal 0."""

    nonterminals: Array[Nonterminal]
    rules: Array[CompiledRule]
    holes: Array[I32]  # the nonterminal of each hole
    recursive_holes: Array[bool]  # whether each hole can derive the nonterminal of its rule
    steps: Array[TemplateStep]
    literals: Array[U16]
    factors: int  # the factor count
    boxed_parameters: Array[bool]
    boxed_result: bool

    @kernel
    def hole(self, rule: CompiledRule, index: int) -> int:
        """Return the nonterminal of the hole at `index` in `rule`."""
        return self.holes[rule.first_hole + index]


class Node(Struct):
    """A node is one application of a rule in a derivation. Checkpoints store its field names."""

    rule: I32
    size: I32  # the node count of its subtree
    constant: float


class Program(Struct):
    """A program is the concatenation of its factors' derivations, each in prefix order."""

    nodes: Array[Node]
    size: int

    @kernel
    def extend(self, source: Program, start: int, stop: int) -> bool:
        """Append the nodes of `source` from `start` up to `stop`. Return False if they do not fit."""
        size, nodes, source_nodes = self.size, self.nodes, source.nodes
        if size + stop - start > len(nodes):
            return False
        for index in range(start, stop):
            nodes[size + index - start] = source_nodes[index]
        self.size = size + stop - start
        return True

    @kernel
    def find_child(self, parent_index: int, child_position: int) -> int:
        """Return the node index of a child of the node at `parent_index`, counting children from 0.

        With `parent_index` -1, the children are the roots of the factors.
        """
        index = parent_index + 1
        for _ in range(child_position):
            index += self.nodes[index].size
        return index

    @kernel
    def compute_subtree_sizes(self, tables: Tables) -> int:
        """Set the `size` of every node, and return the maximum."""
        max_size = 0
        for index in range(self.size - 1, -1, -1):
            node = self.nodes[index]
            node.size = self.find_child(index, tables.rules[node.rule].holes) - index
            max_size = max(max_size, node.size)
        return max_size
