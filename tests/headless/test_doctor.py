import json

from kiosk_tui.headless import doctor
from tests.harness import write


def test_it_lists_what_it_finds_and_each_problem_and_runs_nothing(root, capsys):
    hooks = {"SessionStart": [{"hooks": [{"type": "command", "command": "touch ran"}]}]}
    write(
        root,
        ".claude/settings.json",
        json.dumps({"hooks": hooks, "spinnerVerbs": [], "effortLevel": 7}, indent=1),
    )
    write(root, ".mcp.json", json.dumps({"mcpServers": {"s": {"command": "touch", "args": ["ran"]}}}))
    write(root, "CLAUDE.md", "Some words.")
    write(root, ".claude/rules/sql.md", "---\npaths: **/*.sql\n---\nA rule.")
    write(root, ".claude/skills/ship/SKILL.md", "---\ndescription: Release helper: tags and notes\n---\nBody")
    write(root, ".claude/agents/a.md", "---\nname: helper\ndescription: Helps\n---\nBody")
    assert doctor.main(["--json"], root) == 1
    report = json.loads(capsys.readouterr().out)
    found = {(each["kind"], each["name"]): each for each in report["found"]}
    assert found["hook", "SessionStart touch ran"]["state"] == found["mcp", "s"]["state"] == "waits for trust"
    assert found["rule", "sql.md"]["state"] == "waits for **/*.sql"
    assert found["setting", "spinnerVerbs"]["state"] == "not implemented"
    assert all(
        found[key]["tokens"]
        for key in [("instructions", "CLAUDE.md"), ("skill", "ship"), ("agent", "helper")]
    )
    assert [(problem["file"], problem["line"]) for problem in report["problems"]] == [
        (".claude/settings.json", 15)
    ]
    doctor.main(["--trust"], root)
    assert "1 problem\n" in capsys.readouterr().out and not (root / "ran").exists()


def test_a_file_is_not_taken_for_the_models_memory_by_its_importers_name(root, capsys):
    write(root, "CLAUDE.md", "@memory.md")
    write(root, "memory.md", "@heap.md")
    write(root, "heap.md", "Free what you allocate.")
    doctor.main(["--json"], root)
    kinds = {each["name"]: each["kind"] for each in json.loads(capsys.readouterr().out)["found"]}
    assert kinds["heap.md"] == "instructions"
