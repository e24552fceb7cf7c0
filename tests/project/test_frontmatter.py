import pytest

from kiosk_tui.project import frontmatter
from kiosk_tui.project.disk import FileFault


def read(block):
    return frontmatter.parse(frontmatter.split(f"---\n{block}\n---\nBody\n")[0])


@pytest.mark.parametrize(
    ("block", "expected"),
    [
        ('paths:\n  - "app/**"\n  - db/*.sql', ["app/**", "db/*.sql"]),
        ('paths: "app/**, db/*.sql"', ["app/**", "db/*.sql"]),
        ("paths: **/*.sql", ["**/*.sql"]),
        ("paths: {app,lib}/*.py, db/*.sql", ["{app,lib}/*.py", "db/*.sql"]),
        ("paths: **/x.cs,**/y.cs # both", ["**/x.cs", "**/y.cs"]),
        ("paths:\n- **/*.py\n\n# old\n- '*.md'\n- !gen/**", ["**/*.py", "*.md", "!gen/**"]),
        ("paths:\n\t- *.py", ["*.py"]),
        ("paths: [**/*.py, src/{a,b}/*.c]", ["**/*.py", "src/{a,b}/*.c"]),
        ("paths: [\n  **/*.py,\n  *.c\n]", ["**/*.py", "*.c"]),
        ('paths: "a/**", "b/**"', ["a/**", "b/**"]),
        ("Paths: “a/**”", ["a/**"]),
        ("paths:a/**", ["a/**"]),
        ("---\npaths: a/**", ["a/**"]),
        ("paths:", []),
        ("globs: *.py", []),
    ],
)
def test_a_list_is_read_however_it_is_spelled(block, expected):
    assert read(block).strings("paths") == expected


def test_one_invalid_field_leaves_the_others_as_yaml():
    block = "description: Release helper: tags\nhint: [a] [b]\nhooks:\n  Stop: [x]\ntools: Bash(a, b), Read"
    found = read(block)
    assert found.fields["description"] == "Release helper: tags"
    assert found.fields["hint"] == "[a] [b]"
    assert found.fields["hooks"] == {"Stop": ["x"]}
    assert found.strings("tools") == ["Bash(a, b)", "Read"]


def test_rules_in_the_body_are_kept():
    block, body = frontmatter.split("\n--- \nname: x\n---\nOne\n---\nTwo\n")
    assert (frontmatter.parse(block).fields, body) == ({"name": "x"}, "One\n---\nTwo\n")


def test_a_horizontal_rule_at_the_top_is_not_frontmatter():
    text = "---\nKeep it short.\n\n---\nMore"
    assert frontmatter.split(text) == ("", text)


@pytest.mark.parametrize(
    ("block", "line"),
    [
        ("name: x\nstray words\npaths: a", 3),
        ('name: x\npaths: "a/**', 3),
        ("paths: [a/**", 2),
        ("paths:\n  a: b", 2),
        ('paths = ["a"]', 2),
        ("paths: " + "[" * 5000, 1),
    ],
)
def test_what_is_not_plain_is_reported_with_its_line(block, line):
    with pytest.raises(FileFault) as fault:
        read(block).strings("paths")
    assert fault.value.line == line


def test_frontmatter_that_never_ends_is_reported():
    with pytest.raises(FileFault, match="never ends"):
        frontmatter.split("---\npaths: a\nBody")
