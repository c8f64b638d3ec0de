import json
from decimal import Decimal

from hypothesis import given, settings
from hypothesis import strategies as st

from workers.targets.values import chunks_by_size, encode

quick = settings(derandomize=True, max_examples=60, deadline=None)
numbers = st.builds(Decimal.scaleb, st.integers(-(10**18), 10**18).map(Decimal), st.integers(-20, 20))


@quick
@given(numbers, st.sampled_from(["E-mail", "1E+3", "plain"]))
def test_a_decimal_is_an_exact_number_without_an_exponent(number, text):
    [record] = json.loads(encode([{"n": number, "t": text}]), parse_float=str, parse_int=str)
    assert "E" not in record["n"]
    assert (Decimal(record["n"]), record["t"]) == (number, text)


@quick
@given(st.lists(st.text("ab", max_size=9)))
def test_chunks_keep_every_text_in_order_and_within_their_room(texts):
    chunks = list(chunks_by_size(texts, 10, gap=1, most=3))
    assert [text for chunk in chunks for text in chunk] == texts
    assert all(0 < len(chunk) <= 3 and len(",".join(chunk)) < 10 for chunk in chunks)
