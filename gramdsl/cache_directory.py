"""The directory in which compiled kernels and parser tables are cached."""

import os
from pathlib import Path

import platformdirs


def get_cache_directory() -> Path:
    return Path(os.environ.get("GRAMDSL_CACHE") or platformdirs.user_cache_dir("gramdsl"))
