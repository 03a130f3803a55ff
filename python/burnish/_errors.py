"""The exceptions that the C++ library's become."""


class Error(RuntimeError):
    """The base of every exception that burnish raises."""

    __module__ = "burnish"


class InputError(Error, ValueError):
    """The caller can fix it: a bad file, shape, dtype or option."""

    __module__ = "burnish"
