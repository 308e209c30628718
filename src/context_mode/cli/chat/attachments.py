"""Files that go with a message. Text is quoted, so it never sets a rule or a fact."""

import base64
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from context_mode import InputError
from context_mode.cli.chat.conversion import media_block
from context_mode.cli.escaping import one_line
from context_mode.files import text_in
from context_mode.formats.exports.fields import located
from context_mode.messages.values import Payload
from context_mode.text.fences import fenced

MAX_BYTES = 10_000_000

# The media that both APIs take, by how their files begin.
_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF....WEBP",
    "application/pdf": rb"%PDF-\d",
}
_BINARY = (
    "it holds NUL bytes, so it is not text; nor is it a PDF, "
    "or a PNG, JPEG, GIF or WebP image"
)
_LINE_END = re.compile(r"\r\n?")


@dataclass(frozen=True, slots=True)
class Attachment:
    path: str  # as it was given
    size: str  # as people are told it
    text: str = ""
    data_url: str | None = None  # of an image or a PDF

    @property
    def name(self) -> str:
        """The name that the model gets. A full path would tell of the account."""
        path = Path(os.path.expanduser(self.path))
        return one_line(path.name if path.is_absolute() else self.path)


def read_attachment(path: str) -> Attachment:
    """Read a file, or raise an InputError that says why it can't be attached."""
    with located(f"can't attach {path}"):
        data = _read_bytes(path)
        for media_type, signature in _SIGNATURES.items():
            if re.match(signature, data, re.DOTALL):
                return _media_attachment(path, media_type, data)
        text = _read_text(data)
    lines = text.count("\n") + 1
    size = "1 line" if lines == 1 else f"{lines:,} lines"
    return Attachment(path, size, text)


def user_message(words: str, attachments: Sequence[Attachment], format: str) -> Payload:
    """Return a message with the files first, and the user's own words after them."""
    # A file's name is no more the user's word than its text is, so both are fenced.
    files = [f"File: {each.name}\n\n{each.text}".rstrip() for each in attachments]
    text = "\n\n".join([*map(fenced, files), words]).rstrip()
    blocks = []
    for attachment in attachments:
        if attachment.data_url:
            blocks.append(media_block(attachment.data_url, format))
    if not blocks:
        return {"role": "user", "content": text}
    return {"role": "user", "content": [*blocks, {"type": "text", "text": text}]}


def _read_bytes(path: str) -> bytes:
    try:
        with open(os.path.expanduser(path), "rb") as file:
            data = file.read(MAX_BYTES + 1)  # a pipe tells no size
    except OSError as error:
        raise InputError(error.strerror) from None
    if len(data) > MAX_BYTES:
        raise InputError(
            f"it is over the limit of {MAX_BYTES:,} bytes; attach a part of it"
        )
    return data


def _read_text(data: bytes) -> str:
    try:
        text = text_in(data)
    except InputError:
        if b"\0" in data:
            raise InputError(_BINARY) from None
        raise
    if "\0" in text:
        raise InputError(_BINARY)
    if not text.strip():
        raise InputError("it is empty")
    return _LINE_END.sub("\n", text).rstrip()


def _media_attachment(path: str, media_type: str, data: bytes) -> Attachment:
    kind = media_type.partition("/")[2].upper()
    size = f"{kind}, {max(1, len(data) // 1000):,} kB"
    data_url = f"data:{media_type};base64,{base64.b64encode(data).decode()}"
    return Attachment(path, size, data_url=data_url)
