"""What we know of hosted models.

Open-weight ones have no window here, since that depends on how they were loaded.
"""

import re
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from importlib.resources import files

CLAUDE_MARKER = "cache_control"
OPENAI_MARKER = "prompt_cache_breakpoint"


@dataclass(frozen=True, slots=True)
class ModelFacts:
    window: int | None = None
    input_limit: int | None = None
    encoding: str | None = None  # None when we lack the model's tokenizer
    image_base: int = 85
    image_tile: int = 170
    image_patch: float = 0  # for models that bill 32-pixel patches instead of tiles
    most_patches: int = 2500
    full_size_details: tuple[str, ...] = ()  # at which an image may have far more
    page_tokens: int = 1500  # of a PDF, as its text and its picture
    margin: float = 1.15  # over our tokenizer, when we lack the model's
    # Tokens to add for each byte after the first of a character, in UTF-8. A small
    # vocabulary spells out Chinese and other scripts in pieces of characters.
    byte_tokens: float = 0
    binds_thinking: bool = True  # whether a signature may cover the earlier messages
    marker: str | None = None  # the field without which its cache seldom hits

    @property
    def is_binding_claude(self) -> bool:
        """Whether it is known to sign thinking over the prefix, and not just might."""
        return self.binds_thinking and self.marker == CLAUDE_MARKER


_O200K = "o200k_base"
_GPT_5 = ModelFacts(400_000, 272_000, _O200K, 70, 140)
_GPT_5_1 = replace(_GPT_5, image_patch=1.2, full_size_details=("original",))
_GPT_5_5 = replace(_GPT_5_1, full_size_details=("original", "auto"))
_GPT_5_6 = replace(_GPT_5_5, marker=OPENAI_MARKER)
# Beside o200k_base, Claude was measured at 1.18, and at 1.53 from Opus 4.7 on.
_CLAUDE_4 = ModelFacts(
    200_000,
    image_patch=1.4,
    most_patches=1200,
    page_tokens=2000,
    margin=1.2,
    binds_thinking=False,
    marker=CLAUDE_MARKER,
)
_CLAUDE_4_7 = replace(_CLAUDE_4, most_patches=2500, margin=1.55)
_GEMINI_2 = ModelFacts(1_048_576, image_base=88, page_tokens=258)
_GEMINI_3 = ModelFacts(1_048_576, image_base=1120, image_tile=0, page_tokens=560)

# The first pattern that matches the start of the name wins. A window here is for the
# names that data/windows.tsv lacks: those of retired models, and of newer ones.
_FAMILIES = {
    r"gpt-5(\.\d+)?-chat": ModelFacts(128_000, None, _O200K, 70, 140),
    r"gpt-[6-9](\.\d+)?": replace(_GPT_5_6, window=922_000, input_limit=None),
    r"gpt-5\.[6-9]": _GPT_5_6,
    r"gpt-5\.5": _GPT_5_5,
    r"gpt-5\.\d+": _GPT_5_1,
    r"gpt-5-(mini|nano)": replace(_GPT_5, image_patch=2.46),
    r"gpt-5": _GPT_5,
    r"gpt-4\.1-nano": ModelFacts(1_047_576, None, _O200K, image_patch=2.46),
    r"gpt-4\.1-mini": ModelFacts(1_047_576, None, _O200K, image_patch=1.62),
    r"gpt-4\.1": ModelFacts(1_047_576, None, _O200K),
    r"gpt-4o-mini": ModelFacts(128_000, None, _O200K, 2833, 5667),
    r"(chat)?gpt-4o": ModelFacts(128_000, None, _O200K),
    r"gpt-4-(turbo|1106|0125)": ModelFacts(128_000, None, "cl100k_base"),
    r"gpt-4-32k": ModelFacts(32_768, None, "cl100k_base"),
    r"gpt-4": ModelFacts(8192, None, "cl100k_base"),
    r"gpt-3\.5-turbo": ModelFacts(16_385, None, "cl100k_base"),
    r"o4-mini": ModelFacts(200_000, None, _O200K, image_patch=1.72),
    r"o1-(mini|preview)": ModelFacts(128_000, None, _O200K),
    r"o[13]": ModelFacts(200_000, None, _O200K, 75, 150),
    r"claude(-[a-z]+)?-4-[7-9]": _CLAUDE_4_7,
    r"claude(-[a-z]+)?-[34]": _CLAUDE_4,
    r"claude": replace(_CLAUDE_4_7, binds_thinking=True),
    r"gemini-2\.[05]": _GEMINI_2,
    r"gemini-([3-9](\.\d+)?|(flash|flash-lite|pro)-latest)": _GEMINI_3,
    r"deepseek-(chat|reasoner)": ModelFacts(128_000),
    r"deepseek-v4": ModelFacts(1_000_000),
    r"qwen-(plus|turbo|flash)": ModelFacts(131_072, 129_024),
    r"qwen-max": ModelFacts(32_768, 30_720),
    r"grok-4": ModelFacts(256_000),
    r"moonshot-v1-8k": ModelFacts(8192),
    r"moonshot-v1-32k": ModelFacts(32_768),
    r"moonshot-v1-128k|kimi-latest": ModelFacts(131_072),
    # Of these we know the tokenizer alone.
    r"gpt-oss": ModelFacts(encoding="o200k_harmony"),
    r"qwen3\.5": ModelFacts(encoding="qwen3.5"),
}

# The margin and `byte_tokens` of open models, by the first pattern that is in the name.
# More overflows less often, and leaves more of the budget unused.
_VOCABULARIES = {
    r"smollm(?!3)|gpt-?2|llama-?2(?!\d)|tinyllama|codellama|phi-?[23]": (1.3, 0.55),
    r"mistral-7b|mixtral|^mistral(:|$)": (1.3, 0.2),
    r"qw[eq]|llama-?[34]|gemma|deepseek|glm|kimi|minimax|stral|doubao": (1.15, 0),
}
_UNKNOWN_BYTE_TOKENS = 0.2

_LOCAL_SERVERS = ("ollama/", "ollama_chat/", "hosted_vllm/", "lm_studio/")
_BEDROCK_REGION = re.compile(r"^(us|us-gov|eu|apac|au|ca|in|jp|global)\.")
_BEDROCK_VENDOR = re.compile(r"^(anthropic|openai)\.")
# A snapshot's date, Bedrock's version, or Vertex AI's.
_VERSION = re.compile(r"(-20\d\d-?\d\d-?\d\d)?(-v\d(:\d)?)?(@.*)?$")


@lru_cache(maxsize=256)
def facts_of(model: str | None) -> ModelFacts:
    if model is None:
        return ModelFacts(encoding=_O200K)
    name = table_name(model)
    facts = _family_of(_BEDROCK_VENDOR.sub("", name))
    if not model.startswith(_LOCAL_SERVERS):
        listed = _listed_window(name)
        # For some models, the table has the window where the input limit should be.
        if listed not in (None, facts.window, facts.input_limit):
            facts = replace(facts, window=listed, input_limit=None)
    return _with_vocabulary(facts, name)


def table_name(model: str) -> str:
    """Return a model's name without a gateway's prefix or a region."""
    name = model.lower().rpartition("/")[2].removeprefix("ft:")
    name = _BEDROCK_REGION.sub("", name)
    if name.startswith("claude"):
        return name.replace(".", "-")  # gateways write claude-opus-4.7
    return name


def _family_of(name: str) -> ModelFacts:
    for start, facts in _FAMILIES.items():
        if re.match(rf"(?:{start})(?:$|[-:@\[])", name):
            return facts
    return ModelFacts()


def _with_vocabulary(facts: ModelFacts, name: str) -> ModelFacts:
    """Allow for a tokenizer that we lack, and that may take far more tokens."""
    if facts.encoding:
        return facts
    for pattern, (margin, byte_tokens) in _VOCABULARIES.items():
        if re.search(pattern, name):
            return replace(facts, margin=margin, byte_tokens=byte_tokens)
    if facts.window:
        return facts  # hosted models have large vocabularies
    return replace(facts, byte_tokens=_UNKNOWN_BYTE_TOKENS)


def _listed_window(name: str) -> int | None:
    windows = _windows()
    unversioned = _VERSION.sub("", name, count=1)
    for each in (name, unversioned, _BEDROCK_VENDOR.sub("", unversioned)):
        if each in windows:
            return windows[each]
    return None


@cache
def _windows() -> dict[str, int]:
    table = (files(__package__) / "data" / "windows.tsv").read_text("utf-8")
    rows = [line.split("\t") for line in table.splitlines() if not line.startswith("#")]
    return {name: int(tokens) for name, tokens in rows}
