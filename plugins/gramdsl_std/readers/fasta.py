"""FASTA, the format of nucleotide and protein sequences."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import override

import numpy as np

from gramdsl.api import Dataset, InputError, Reader, Source
from gramdsl.data.splitting import split_texts
from gramdsl_std.readers.text import get_file_name, iterate_lines

SUFFIXES = ".fa", ".fasta", ".fas", ".fna", ".faa", ".ffn", ".frn"
RESIDUES = re.compile(r"[A-Za-z*.?-]*+")
NAME_LINE = re.compile(r">[^<>]*\w")


@dataclass(frozen=True)
class Fasta(Reader):
    """FASTA records: a `>name` line, then lines of one sequence with a symbol per letter."""

    name = "fasta"

    @classmethod
    @override
    def recognises(cls, file: Path, head: str) -> int:
        lines = [line.strip() for line in head.splitlines() if line.strip() and not line.startswith(";")]
        if not lines or not lines[0].startswith(">"):
            return 0
        if file.suffix.casefold() in SUFFIXES:
            return 3
        residue_lines = ["".join(line.split()) for line in lines if not line.startswith(">")]
        is_fasta = NAME_LINE.match(lines[0]) and residue_lines and all(map(RESIDUES.fullmatch, residue_lines))
        return 3 if is_fasta else 0

    @override
    def read(self, file: Path | Source) -> Dataset:
        names: list[str] = []
        line_numbers: list[int] = []
        records: list[list[str]] = []
        for line_number, line in enumerate(map(str.strip, iterate_lines(file)), 1):
            if line.startswith(">"):
                names.append(line[1:].strip())
                line_numbers.append(line_number)
                records.append([])
            elif line and not line.startswith(";"):  # `;` starts a comment
                residues = "".join(line.split())
                if not records or not RESIDUES.fullmatch(residues):
                    expected = "letters, `-`, `.`, `?` or `*`" if records else "a `>name` line"
                    raise InputError(
                        f"{get_file_name(file)}:{line_number}: expected {expected}",
                        hint="correct the line",
                    )
                records[-1].append(residues)
        return replace(
            Dataset.packed(*split_texts(["".join(record) for record in records], "characters")),
            reading="a sequence a FASTA record, a symbol a letter",
            split="characters",
            traits={"name": np.array(names, object)},
            line_numbers=np.array(line_numbers, int),
        )
