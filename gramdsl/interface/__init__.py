"""The Python API, whose public names the package `gramdsl` exports."""
