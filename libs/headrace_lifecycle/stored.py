"""The base of all that is in a `State`.

All of it is stored by position. A field may be added at the end of a class, with a default;
none may be moved or removed.
"""

from msgspec import Struct


class Stored(Struct, array_like=True, omit_defaults=True, frozen=True, gc=False):
    pass
