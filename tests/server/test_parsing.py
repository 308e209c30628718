import json
from unittest.mock import patch

from hypothesis import given, settings
from hypothesis import strategies as st

from context_mode.server import parsing
from context_mode.server.errors import APIError

TEXT = st.text('a订"\\[]{},: \n', max_size=6)
FIELDS = st.dictionaries(
    st.sampled_from(["model", "tools", "x"]), TEXT | st.lists(st.integers(), max_size=2)
)


def outcome(read, body):
    try:
        return read(body)
    except (ValueError, APIError):
        return "refused"


def agrees(body, scope):
    with patch.object(parsing, "MIN_CACHED_BYTES", 0):
        ours = outcome(
            lambda data: parsing.parse_request(data, "messages", scope), body
        )
    return ours == outcome(json.loads, body)


@settings(deadline=None)
@given(
    st.lists(TEXT, max_size=8),
    FIELDS,
    FIELDS,
    st.sampled_from([None, 1]),
    st.booleans(),
    st.data(),
)
def test_it_reads_what_json_loads_reads_as_a_history_grows_or_is_damaged(
    texts, before, after, indent, escaped, data
):
    messages = [{"role": "user", "content": text} for text in texts]
    scope = object()
    for length in (*range(len(texts) + 1), len(texts), 1):
        body = json.dumps(
            before | {"messages": messages[:length]} | after,
            indent=indent,
            ensure_ascii=escaped,
        ).encode()
        assert agrees(body, scope)
        place = data.draw(st.integers(1, len(body)))
        damage = data.draw(st.sampled_from([b"", b",", b"]", b"1"]))
        assert agrees(body[:place] + damage + body[place + 1 :], scope)


def test_odd_bodies_are_read_the_plain_way():
    bodies = [
        b'{"messages":[1]}',
        b'{"messages":[12]}',
        b'{"messages":[{}],"messages":[{"a":1}]}',
        b'{"messages":[{}],"messages":null}',
        b'\xef\xbb\xbf{"messages":[{}]}',
        b'{1:2,"messages":[]}',
    ]
    assert all(agrees(body, "odd") for body in bodies)


def test_only_the_new_part_is_parsed_and_only_for_the_same_caller():
    messages = [
        {"role": "user", "content": "x" * parsing.MIN_CACHED_BYTES},
        *({"role": "user", "content": f"more {number}"} for number in range(6)),
    ]

    def parse(length, scope):
        body = json.dumps({"messages": messages[:length]}).encode()
        return parsing.parse_request(body, "messages", scope)["messages"]

    first = parse(6, "a")
    second = parse(7, "a")
    other = parse(7, "b")
    assert second == other == messages
    assert first[0] is second[0] is not other[0]
