"""The model's credentials reach nothing that Kiosk stores, shows or sends in a message."""

import pytest

from kiosk_tui.contracts.records import Instruction, Prefix
from kiosk_tui.demo.replies import Call, Failure, Reply, Say
from kiosk_tui.project.saved import save_setting
from kiosk_tui.store.folders import data_folder
from kiosk_tui.store.typed import Typed
from tests.harness import results, sent, write


@pytest.mark.parametrize("source", ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "helper", "stored"])
async def test_the_key_is_hidden_wherever_it_turns_up(serve, kiosk, root, home, monkeypatch, source):
    key = f"sk-made-up-{source}-0123456789abcdef"
    path = write(home, "key", key)
    write(root, "settings.ini", f"key = {key}\nport = 1\n")
    calls = [
        Call("Read", {"file_path": "settings.ini"}),
        Call("Grep", {"pattern": "key", "output_mode": "content"}),
        Call("Bash", {"command": f"head -c 9 {path}; sleep 0.05; tail -c +10 {path}; echo; printf sk-ma"}),
        Call("Bash", {"command": f"seq 9000; cat {path}; seq 9000"}),
        Call("Edit", {"file_path": "settings.ini", "old_string": "port = 1", "new_string": "port = 2"}),
        Call("Write", {"file_path": "settings.ini", "content": "key = [credential hidden by Kiosk]\n"}),
        Call("Agent", {"description": "look", "prompt": "Look."}),
    ]
    script = [
        Failure(529, "overloaded_error", f"no room for {key}", {"retry-after-ms": "1"}),
        Reply(*calls),
        Reply(calls[0]),
        Reply(Say("Seen.")),
        Failure(403, "permission_error", f"{'x' * 980} {key} is over its budget"),
        Reply(Say("Fine.")),
    ]
    server = serve(script, key=key)
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    if source == "helper":
        write(home, ".claude/settings.json", f'{{"apiKeyHelper": "cat {path}"}}')
    else:
        if source == "stored":
            save_setting("api_key", key)
        else:
            monkeypatch.setenv(source, key)
        write(root, "CLAUDE.md", f"Use {key}.")
    driver = await kiosk(mode="bypassPermissions", append_system_prompt=key * (source != "helper"))
    assert await driver.say("go") == "error"
    assert await driver.say(f"Is {key} the one in @settings.ini") == "done", driver.notices()

    Typed(root).add(f"Use {key}")
    await driver.command("/export")
    assert not Typed(root).history()
    assert not driver.of(Instruction | Prefix), "hiding must not look like a change"
    read, found, printed, _, _, written, _ = results(server.exchanges[4])
    assert "key = [credential hidden by Kiosk]" in read and "hidden" in found
    assert printed == "[credential hidden by Kiosk]\nsk-ma"
    assert "would lose" in written and (root / "settings.ini").read_text() == f"key = {key}\nport = 2\n"
    kept = {
        path: path.read_text() for path in data_folder().rglob("*.*") if path.suffix in (".jsonl", ".txt")
    }
    kept |= {path: path.read_text() for path in root.glob("kiosk-*.md")}
    assert len(kept) == 4  # two journals, saved output and the export
    everything = (
        kept
        | {"events": repr(driver.replayed + driver.events)}
        | dict(enumerate(map(sent, server.exchanges)))
    )
    assert [where for where, text in everything.items() if key[:16] in text] == []


async def test_a_local_servers_stand_in_for_a_key_is_just_a_word(serve, kiosk, monkeypatch):
    server = serve([], key="ollama")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "ollama")
    await (await kiosk()).say("start ollama")
    assert "start ollama" in sent(server.exchanges[0])
