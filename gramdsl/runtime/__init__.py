"""This package runs programs: it holds their value types, their bytecode and the interpreter."""
