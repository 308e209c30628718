"""Replays as one page that loads nothing, with the dashboard's charts."""

import base64
import hashlib
import json
import re
from importlib.resources import files
from string import Template

from context_mode.evaluation.replay import Replay

# Those that replay.js imports, each after those that it needs.
_MODULES = ("dom.js", "format.js", "bars.js", "token-chart.js")
_IMPORT = re.compile(r"^import [^;]*;\n", re.MULTILINE)


def page_of(replays: list[Replay]) -> str:
    style = _dashboard_file("charts.css") + _own_file("replay.css")
    modules = [*map(_dashboard_file, _MODULES), _own_file("replay.js")]
    script = _IMPORT.sub("", "\n".join(modules))
    data = json.dumps([replay.to_dict() for replay in replays], separators=(",", ":"))
    # Without "<", no text can end the element that holds it.
    data = data.replace("<", "\\u003c")
    # The page's policy lets only the script with this digest run.
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    template = Template(_own_file("replay.html"))
    return template.substitute(style=style, script=script, data=data, digest=digest)


def _own_file(name: str) -> str:
    return (files(__package__) / "data" / name).read_text("utf-8")


def _dashboard_file(name: str) -> str:
    return (files("context_mode.server") / "static" / name).read_text("utf-8")
