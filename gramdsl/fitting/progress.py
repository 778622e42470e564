"""The records of all the fits of a command. Only those in use or not yet saved are in memory."""

import threading
from collections import defaultdict
from collections.abc import Callable

from gramdsl.fitting.record import FitRecord

type FitKey = tuple[str, ...]  # the name of a part, a stage, a fold if there is one, and the name of a model


class Progress:
    """A thread-safe store of `FitRecord`s by key."""

    def __init__(self, load_record: Callable[[FitKey], FitRecord] | None = None) -> None:
        """Read saved records with `load_record`. Without it, a record is discarded on release."""
        self._load_record = load_record
        self._records: dict[FitKey, FitRecord] = {}
        self._released_keys: set[FitKey] = set()  # of records that stay in memory only until they are saved
        self._saved_keys: set[FitKey] = set()
        self._key_being_saved: FitKey | None = None
        self._prefixes_with_results: set[FitKey] = set()
        self._used_seconds = defaultdict[FitKey, float](float)  # by prefix, in earlier sessions
        self._lock = threading.Lock()

    def add_saved_record(self, key: FitKey, record: FitRecord) -> None:
        """Register a record of an earlier session."""
        self._saved_keys.add(key)
        for prefix in _list_proper_prefixes(key):
            self._used_seconds[prefix] += record.used_seconds
        self._records[key] = record
        self.release_record(key)

    def open_record(self, key: FitKey) -> FitRecord:
        """Return the record for `key`, loading or creating it. It stays in memory until it is released."""
        with self._lock:
            self._released_keys.discard(key)
            if key not in self._records:
                is_saved = key in self._saved_keys
                self._records[key] = self._load_record(key) if self._load_record and is_saved else FitRecord()
            return self._records[key]

    def release_record(self, key: FitKey, will_reopen: bool = False) -> None:
        """Drop the record for `key` from memory, once it is saved.

        If `will_reopen`, a record that could not be loaded again stays in memory.
        """
        with self._lock:
            record = self._records[key]
            if record.result:
                self._prefixes_with_results.update(_list_proper_prefixes(key))
            if self._load_record and (record.is_dirty or key == self._key_being_saved):
                self._released_keys.add(key)
            elif self._load_record or not will_reopen:
                del self._records[key]

    def save_records(self, save_record: Callable[[FitKey, FitRecord], None]) -> None:
        """Call `save_record` on each record that has changed, and drop the released ones from memory."""
        for key, record in self._records.copy().items():
            if not record.is_dirty:
                continue
            self._key_being_saved = key
            save_record(key, record)
            with self._lock:
                self._key_being_saved = None
                self._saved_keys.add(key)
                if key in self._released_keys and not record.is_dirty:
                    self._released_keys.remove(key)
                    del self._records[key]

    def list_saved_keys(self) -> list[FitKey]:
        return sorted(self._saved_keys)

    def get_used_seconds(self, prefix: FitKey) -> float:
        """Return the part of the present budget that earlier sessions spent on the fits below `prefix`."""
        return self._used_seconds.get(prefix, 0)

    def has_results(self, prefix: FitKey = ()) -> bool:
        """Return whether a released record whose key starts with `prefix` has a result."""
        return prefix in self._prefixes_with_results


def _list_proper_prefixes(key: FitKey) -> list[FitKey]:
    return [key[:length] for length in range(len(key))]
