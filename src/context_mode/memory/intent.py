"""What a user's message is for, told from its wording."""

import re

from context_mode.core.states import Intent

_CUES = (
    (Intent.CODE, re.compile(r"```|\b(?:def|function|bug|python|sql|refactor|traceback)\b|代[码碼]|函[数數]")),
    (Intent.ANALYSIS, re.compile(r"\b(?:analy[sz]e|compare|evaluate|summari[sz]e)\b|分析|[对對]比|[总總][结結]")),
    (Intent.TOOL, re.compile(r"^(?:please )?(?:run|search|book|send|open|delete)\b|[运運执執]行|搜索|[预預][订訂]")),
    (Intent.QUESTION, re.compile(r"[?？吗嗎哪]|\b(?:what|how|why|tell me|recommend|suggest)\b|[什怎][么麼]|推[荐薦]")),
)


def intent_of(text: str) -> Intent:
    start = text[:200].lower()
    return next((intent for intent, cue in _CUES if cue.search(start)), Intent.CHAT)
