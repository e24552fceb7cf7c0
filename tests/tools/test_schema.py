import pytest

from kiosk_tui.contracts.text import to_json
from kiosk_tui.contracts.tool import ToolError
from kiosk_tui.tools.catalogue import TOOLS
from kiosk_tui.tools.schema import BOOLEAN, COUNT, STRING, check_input, inputs

SCHEMA = inputs({"name": STRING}, {"size": COUNT, "all": BOOLEAN, "mode": STRING | {"enum": ["a", "b"]}})


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"name": "5", "size": "5", "all": "True"}, {"name": "5", "size": 5, "all": True}),
        ({"name": 3, "size": 2.0, "all": "false"}, {"name": "3", "size": 2, "all": False}),
        ({"name": "", "size": None, "other": None}, {"name": ""}),
    ],
)
def test_harmless_slips_are_put_right(given, expected):
    assert repr(check_input(SCHEMA, given)) == repr(expected)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"name": None}, "`name` is required"),
        ({"name": ["x"]}, "`name` must be of type string"),
        ({"name": "x", "size": True}, "`size` must be of type integer"),
        ({"name": "x", "size": "1.5"}, "`size` must be of type integer, not '1.5'"),
        ({"name": "x", "size": -1}, "`size` must be at least 0"),
        ({"name": "x", "mode": "c"}, "one of a, b"),
        ({"title": "x"}, "`name` is required. Unknown input: title. Valid: name, size, all, mode"),
    ],
)
def test_a_wrong_input_is_explained(given, message):
    with pytest.raises(ToolError, match=message):
        check_input(SCHEMA, given)


def test_the_definitions_stay_within_their_token_budget(workspace):
    assert len(to_json([tool(workspace).definition() for tool in TOOLS if not tool.deferred])) / 2.5 <= 1_400
