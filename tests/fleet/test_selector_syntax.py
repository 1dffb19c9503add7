"""The selector's parser, and what its terms mean."""

import fnmatch
import re
from datetime import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ironic_lite import errors
from ironic_lite.api.node_fields import FIELDS
from ironic_lite.fleet import fields, selectors, versions
from ironic_lite.fleet.terms import Pattern

seeded = settings(derandomize=True, deadline=None, max_examples=200)


def shape(text):
    return [
        (term.field.name, term.operator, [pattern.pieces for pattern in term.patterns])
        for term in selectors.parse(text).terms
    ]


def test_terms_are_read_with_or_without_spaces_and_quotes():
    assert shape(
        """name=web-*, extra.rack IN ( r1 ,'r,2'),power_state == power on ,extra."a b" not in(\\*,"")\r\n"""
    ) == [
        ("name", "=", [("web-", "")]),
        ("extra.rack", "in", [("r1",), ("r,2",)]),
        ("power_state", "=", [("power on",)]),
        ("extra.a b", "not in", [("*",), ("",)]),
    ]


@pytest.mark.parametrize(
    "text",
    [
        *("", " ", "name", "name=", "=a", "name=a,", ",name=a", "name=a,,name=b", "name<>a", "name=>a", "name='a"),
        *("name='a'b", "name=a and owner=b", "name in a", "name in ()", "name in (a", "name in ((a))", "name=a\\"),
        *("name in (a)b", "(name=a)", "name=a\0", "name=\ud800", "name=a\nowner=b", "name.key=a", "extra=a"),
        *("extra..a=b", "firmware=1", "name<a*", "maintenance=maybe", "maintenance<true", "created_at<yesterday"),
        *("provision_state!=actve", "health=ok", "health>OK", "id=1", "agent.token=a*", "fence=1", "work=*"),
        "extra" + ".a" * (fields.MOST_KEYS + 1) + "=1",
        "name=" + "a" * selectors.LONGEST_SELECTOR,
        "name=" + "a*" * (selectors.MOST_WILDCARDS + 1),
        ",".join(["name=a"] * (selectors.MOST_TERMS + 1)),
    ],
    ids=lambda text: ascii(text[:30]),
)
def test_a_mistake_is_refused(text):
    with pytest.raises(errors.Invalid):
        selectors.parse(text)


@pytest.mark.parametrize(
    ("written", "suggested"),
    [
        ("provison_state=active", '"provision_state"'),
        ("state=active", '"provision_state"'),
        ("Name=a", '"name"'),
        ("serial=a", '"serial_number"'),
        ("frimware.bios<2", '"firmware.bios"'),
        ("extras.rack=r1", '"extra.rack"'),
        ("row=7", '"extra.row"'),
        ("provision_state=actve", '"active"'),
    ],
)
def test_an_unknown_name_gets_a_suggestion(written, suggested):
    with pytest.raises(errors.Invalid, match=re.escape(suggested)):
        selectors.parse(written)


def test_the_node_fields_that_can_be_selected_are_those_of_the_api_without_secrets():
    known = {name for name, source in (fields.WITHOUT_KEYS | fields.WITH_KEYS).items() if source.name != "FACT"}
    assert known - {"aggregates"} == {field.name for field in FIELDS if not field.secret}
    for name in [f"{field.name}.key" for field in FIELDS if field.secret] + ["bios.AdminPassword"]:
        with pytest.raises(errors.Invalid, match="secret"):
            fields.parse(name)


@pytest.mark.parametrize(
    ("term", "holds_for", "fails_for"),
    [
        ("firmware.bios<2.10", ["2.9", "v2.9.9", "U46 v1.72 (02/02/2023)"], ["2.10", "2.10.0", "10", "N/A", None]),
        ("firmware.bios=2.4", ["2.4", "2.4.0", "2.4 Sep 04 2022"], ["2.40", "2.4.1", "2.4a", None]),
        ("firmware.bios='U46 v2.4'", ["U46 v2.4"], ["U32 v2.4", "2.4"]),
        ("extra.x>=9", [9, 9.5, "10", "9", [1, 12]], [8.99, "-10", "ten", True, None, {}, []]),
        ("extra.x<1.5", [1.25, 1, "1.4"], [1.5, "1.25"]),
        ("extra.x>r9", ["r10", "s1"], ["r9", "r2", "10"]),
        ("extra.x=5", [5, 5.0, "5", ["a", 5]], ["5.0", "05", 50, True]),
        ("extra.x=True", [True, "True"], [False, 1, "true"]),
        ("extra.x!=a", ["b", "A", None, [], ["b"]], ["a", ["b", "a"]]),
        ("extra.x=*", ["", 0, False, {}], [None, []]),
        ("extra.x not in (a,b*)", ["c", None], ["a", "b", "bb"]),
        ("created_at<2026-01-02T01:00+01:00", [datetime(2026, 1, 1, 23, 59)], [datetime(2026, 1, 2), None]),
    ],
)
def test_what_a_term_means(term, holds_for, fails_for):
    [parsed] = selectors.parse(term).terms
    assert [value for value in holds_for if not parsed.holds_for(value)] == []
    assert [value for value in fails_for if parsed.holds_for(value)] == []


WORDS = st.sampled_from(["name", "extra.a", "traits", "created_at", "retired", "firmware.b", " in ", "not", "1.2", "9"])


@seeded
@given(st.lists(WORDS | st.sampled_from("=!<>,()\"'*\\. ") | st.characters(), max_size=12).map("".join))
def test_any_text_is_parsed_or_refused(text):
    try:
        selector = selectors.parse(text)
    except errors.Invalid:
        return
    assert shape(f"{text},{text}") == shape(text) * 2
    for term in selector.terms:
        assert all(isinstance(term.holds_for(value), bool) for value in (None, "1", 2, [3.5], {}, datetime.min))


@seeded
@given(st.text(st.characters(exclude_characters="\0", exclude_categories=["Cs"])), st.sampled_from("'\""))
def test_any_value_can_be_quoted(value, quote):
    escaped = re.sub(r"""[\\*"']""", r"\\\g<0>", value)
    assert shape(f"extra.a={quote}{escaped}{quote}") == [("extra.a", "=", [(value,)])]


@seeded
@given(st.text("ab*", max_size=7), st.text("ab", max_size=7))
def test_wildcards_match_as_in_a_shell(pattern, text):
    assert Pattern(tuple(pattern.split("*"))).fits(text) == fnmatch.fnmatchcase(text, pattern)


@seeded
@given(*[st.lists(st.integers(0, 12), min_size=1, max_size=4)] * 2)
def test_dotted_versions_are_ordered_by_their_numbers(left, right):
    padded = [(numbers + [0] * 4)[:4] for numbers in (left, right)]
    expected = (padded[0] > padded[1]) - (padded[0] < padded[1])
    assert versions.compare(*(".".join(map(str, numbers)) for numbers in (left, right))) == expected
