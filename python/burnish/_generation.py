"""What a language model is asked, and what it answers."""

from collections.abc import Callable, Mapping, Sequence

from burnish import _core
from burnish._errors import InputError

Prompt = str | Sequence[Mapping[str, str]]
OnText = Callable[[str], object]


class Generated(str):
    """An answer's text."""

    tokens: list[int]  # with the one that ended it
    is_complete: bool  # and not cut short

    @property
    def text(self) -> str:
        return str(self)


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise InputError(f"expected a prompt as text, or messages with a role and a content as text, not {value!r}")
    try:
        value.encode()
    except UnicodeError:
        raise InputError(f"{value!r} has half of a surrogate pair, which is not text; correct it") from None
    return value


def _message(message: object) -> tuple[str, str]:
    if not isinstance(message, Mapping) or message.keys() != {"role", "content"}:
        raise InputError(f"a message is a dict of 'role' and 'content', not {message!r}")
    return _text(message["role"]), _text(message["content"])


def generate(model: _core.Model, prompt: Prompt, on_text: OnText | None, options: _core.Options) -> Generated:
    # Python sees Ctrl-C only when it runs, so this is called even with no `on_text`.
    def take(piece: str) -> bool:
        return on_text is None or not piece or on_text(piece) is not False

    given = [_message(message) for message in prompt] if isinstance(prompt, list | tuple) else _text(prompt)
    result = _core.generate(model, given, take, options)
    answer = Generated(result.text)
    answer.tokens, answer.is_complete = result.tokens, result.is_complete
    return answer
