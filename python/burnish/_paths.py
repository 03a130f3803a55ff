"""Paths as the library takes them."""

import os

from burnish._errors import InputError

Path = str | os.PathLike[str]


def path_text(path: Path) -> str:
    try:
        text = os.fsdecode(path)
        text.encode()
    except UnicodeError:
        raise InputError(f"the path {path!r} is not UTF-8; rename the file") from None
    except TypeError:
        raise InputError(f"expected the path of a file, not {type(path).__name__}") from None
    if "\0" in text:  # the system would take it for the end
        raise InputError(f"the path {text!r} has a null character; remove it")
    return text
