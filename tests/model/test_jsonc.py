"""JSON with comments and trailing commas."""

import pytest

from zmem.model.jsonc import as_json


def test_comments_and_trailing_commas_become_spaces_outside_strings():
    assert as_json('["/* a */,]", /* "b */ 1,] // "c') == '["/* a */,]",          1 ]      '


@pytest.mark.parametrize("text", ["{} /* a // b", '{"a // b', "{} " + "/* " * 20_000, '"' + '\\"' * 20_000], ids=len)
def test_a_comment_or_a_string_that_is_never_closed_stays_for_the_parser_to_refuse(text):
    assert as_json(text) == text
