"""What is sent between a command and its workers. It is pickled, as Dask requires, and never stored."""

import hashlib
import io
import pickle
import threading
import weakref
import zlib
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, override

import cloudpickle

from gramdsl.data.observations import Observations
from gramdsl.execution.tasks import SharedFunction
from gramdsl.native.structs import NativeClosure, Struct

CONTEXT_ID = "context"
MAX_CACHED_OBJECTS = 24  # data sets and shared functions, on a worker

type Reducer = Callable[[object], tuple[Any, ...] | None]  # it returns what `__reduce__` would, or None


@dataclass(frozen=True)
class Payload:
    body: bytes
    shared: dict[str, bytes]  # the large objects that it refers to, by digest. A worker needs each only once


class CacheMissError(Exception):
    """A payload refers to a shared object that this worker does not have."""


class Serializer:
    """Serializes payloads on one side of the connection.

    An object of the type of `context` is not sent: the other side substitutes its own.
    """

    def __init__(self, context: object, reduce_object: Reducer) -> None:
        self.context = context
        self.reduce_object = reduce_object
        self._serialized = weakref.WeakKeyDictionary[Any, tuple[str, Payload]]()
        self._cache = OrderedDict[str, object]()
        self._lock = threading.RLock()

    def serialize(self, value: object) -> Payload:
        file = io.BytesIO()
        pickler = _Pickler(file, self, value)
        pickler.dump(value)
        return Payload(zlib.compress(file.getvalue(), 1), pickler.shared)

    def deserialize(self, payload: Payload) -> Any:
        return _Unpickler(payload, self).load()

    def serialize_shared(self, value: object) -> tuple[str, Payload]:
        """Return the digest and the payload of a large object, serializing it only once."""
        with self._lock:
            if value not in self._serialized:
                payload = self.serialize(value)
                self._serialized[value] = hashlib.sha256(payload.body).hexdigest(), payload
            return self._serialized[value]

    def load_shared(self, digest: str, shared: dict[str, bytes]) -> object:
        """Return the object with `digest` from the cache or from `shared`, or raise `CacheMissError`."""
        with self._lock:
            if digest not in self._cache:
                if digest not in shared:
                    raise CacheMissError
                self._cache[digest] = self.deserialize(Payload(shared[digest], shared))
            self._cache.move_to_end(digest)
            while len(self._cache) > MAX_CACHED_OBJECTS:
                self._cache.popitem(last=False)
            return self._cache[digest]

    def clear_cache(self) -> None:
        with self._lock:
            self._cache.clear()


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """A pickler that replaces the context and the large objects with references."""

    def __init__(self, file: io.BytesIO, serializer: Serializer, root: object) -> None:
        super().__init__(file)
        self.serializer = serializer
        self.root = root
        self.shared: dict[str, bytes] = {}

    def persistent_id(self, value: object) -> str | None:
        if isinstance(value, type(self.serializer.context)):
            return CONTEXT_ID
        if value is self.root or not isinstance(value, Observations | SharedFunction):
            return None
        digest, payload = self.serializer.serialize_shared(value)
        self.shared |= payload.shared | {digest: payload.body}
        return digest

    def reducer_override(self, value: object) -> Any:
        if isinstance(value, Struct | NativeClosure):
            raise pickle.PicklingError(f"a {type(value).__name__} holds addresses")
        return self.serializer.reduce_object(value) or super().reducer_override(value)


class _Unpickler(pickle.Unpickler):
    """An unpickler that resolves the references of `_Pickler`."""

    def __init__(self, payload: Payload, serializer: Serializer) -> None:
        super().__init__(io.BytesIO(zlib.decompress(payload.body)))
        self.serializer = serializer
        self.shared = payload.shared

    @override
    def persistent_load(self, digest: str) -> object:
        if digest == CONTEXT_ID:
            return self.serializer.context
        return self.serializer.load_shared(digest, self.shared)
