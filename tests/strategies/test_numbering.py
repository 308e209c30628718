from hypothesis import example, given
from hypothesis import strategies as st

from context_mode.strategies.recall.numbering import number_words

# Few letters, so that words come again, and differ only at their ends.
LINES = st.lists(st.text("ab é汉\u00a0\u3000", max_size=40), max_size=8)


@given(LINES)
@example(["aaaaaaaa aaaaaaaab aaaaaaaaa", "", "a" * 16 + "b " + "a" * 17, "aaaaaaaa"])
@example(["aaaaaaaabbbbbbbb bbbbbbbbaaaaaaaa"])
def test_words_are_numbered_as_if_the_lines_were_split(lines):
    words, numbers, lengths = number_words(lines)

    assert [words[number] for number in numbers] == " ".join(lines).split()
    assert lengths.tolist() == [len(line.split()) for line in lines]
    assert len(set(words)) == len(words)
