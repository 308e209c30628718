"""Reading the conversation files that users bring, and writing files atomically."""

import io
import json
import os
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, cast

from context_mode.errors import InputError
from context_mode.formats.exports.fields import located
from context_mode.transcripts import Source, Transcript, find_conversations

MAX_FILE_BYTES = 512_000_000

FileLike = str | os.PathLike[str] | BinaryIO

_MOST_NAMED = 5  # conversations, in an error that asks for a choice


def read_transcript(
    file: FileLike, format: str | None = None, conversation: int | str | None = None
) -> Transcript:
    """Return a file's only conversation, or the one that `conversation` chooses."""
    sources = read_sources(file, format, conversation)
    if len(sources) > 1:
        raise InputError(
            f"{name_of(file)}: it holds {len(sources):,} conversations; choose one "
            f"with conversation= and its number, its id or words of its title"
            f"{_examples(dict(enumerate(sources, 1)))}"
        )
    return sources[0].read()


def read_sources(
    file: FileLike, format: str | None = None, conversation: int | str | None = None
) -> list[Source]:
    """Return a file's conversations, or only the one that `conversation` chooses.

    That is its number from 1, its id, its title, or words that only its title has.
    """
    name = name_of(file)
    with located(name):
        text = _read_text(file)
    sources = find_conversations(name, text, format)
    if conversation is None:
        return sources
    with located(name):
        return [_choose(sources, str(conversation))]


def name_of(file: FileLike) -> str:
    if isinstance(file, str | os.PathLike):
        return os.fspath(file)
    return "standard input"


def write_json(path: str | os.PathLike[str], value: object) -> None:
    """Write a file that is private to its owner. A failure leaves the old file."""
    target = Path(path).expanduser().resolve()
    problem = f"{os.fspath(path)} can't be written"
    try:
        if target.exists() and not target.is_file():
            raise InputError(f"{problem}: it is not a regular file")
        _replace_file(target, to_json(value))
    except OSError as error:
        raise InputError(f"{problem}: {error.strerror}") from error


def to_json(value: object) -> bytes:
    """Return readable UTF-8, in which a lone surrogate keeps its JSON escape."""
    text = json.dumps(value, ensure_ascii=False, indent=2) + "\n"
    return text.encode(errors="backslashreplace")


def decoded(data: bytes, errors: str = "strict") -> str:
    """Decode UTF-8, or the UTF-16 that Windows writes, less its byte order mark."""
    return data.decode(json.detect_encoding(data), errors)


def text_in(data: bytes) -> str:
    """Return a file's text, or raise an InputError that names the line at fault."""
    try:
        return decoded(data)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"line {line}: it is not {error.encoding.upper()} text; save it as UTF-8"
        ) from None


def _replace_file(target: Path, data: bytes) -> None:
    descriptor, temporary = tempfile.mkstemp(dir=target.parent, prefix=".context-mode-")
    try:
        with open(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(descriptor)
        os.replace(temporary, target)
    finally:
        Path(temporary).unlink(missing_ok=True)


def _read_text(file: FileLike) -> str:
    try:
        data = _read_bytes(file)
    except OSError as error:
        raise InputError(f"it can't be read: {error.strerror}") from error
    if data.startswith(b"PK\x03\x04"):  # as ChatGPT and Claude send their exports
        raise InputError("it is a zip archive; unpack it, and give the JSON file in it")
    if data.startswith(b"\xfd7zXZ\x00"):
        data = _decompress(data)
    return text_in(data)


def _decompress(data: bytes) -> bytes:
    import lzma  # some builds of Python lack it, and nothing else here needs it

    try:
        return _read_bytes(cast(BinaryIO, lzma.LZMAFile(io.BytesIO(data))))
    except (lzma.LZMAError, EOFError) as error:
        raise InputError(f"it is a damaged xz file ({error})") from None


def _read_bytes(file: FileLike) -> bytes:
    if isinstance(file, str | os.PathLike):
        with Path(file).expanduser().open("rb") as opened:
            _check_size(os.fstat(opened.fileno()).st_size)
            return _read_bytes(opened)
    data = file.read(MAX_FILE_BYTES + 1)  # a pipe tells no size
    _check_size(len(data))
    return data


def _check_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise InputError(f"it is over the limit of {MAX_FILE_BYTES:,} bytes; split it")


def _choose(sources: list[Source], choice: str) -> Source:
    numbered = dict(enumerate(sources, 1))
    found = _matching(numbered, choice)
    if not found:
        raise InputError(
            f"no conversation has the number, id or title {choice!r:.60}; "
            f"it holds {len(sources):,}{_examples(numbered)}"
        )
    if len(found) > 1:
        raise InputError(
            f"{len(found):,} conversations match {choice!r:.60}; "
            f"give the number of one{_examples(found)}"
        )
    (source,) = found.values()
    return source


def _matching(numbered: dict[int, Source], choice: str) -> dict[int, Source]:
    for number, source in numbered.items():
        if str(number) == choice:
            return {number: source}
    exact = {}
    partial = {}
    for number, source in numbered.items():
        with suppress(InputError):  # a broken one can be chosen by its number
            transcript = source.read()
            if choice in (transcript.id, transcript.title):
                exact[number] = source
            elif choice.casefold() in (transcript.title or "").casefold():
                partial[number] = source
    # A number that is too high must not match a part of some title.
    if exact or choice.isdecimal():
        return exact
    return partial


def _examples(sources: dict[int, Source]) -> str:
    """Return the numbers and titles of the first few, to end an error with."""
    examples = []
    for number, source in list(sources.items())[:_MOST_NAMED]:
        with suppress(InputError):
            if title := source.read().title:
                examples.append(f"{number} is {title[:40]!r}")
    if not examples:
        return ""
    return f" ({', '.join(examples)})"
