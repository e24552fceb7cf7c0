"""A GitHub Actions workflow that runs one prompt through `kiosk -p`, with as few rights as will do."""

import json
import re
import shlex

from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.text import Json, prompt
from kiosk_tui.store.jobs import next_firing

_ADDRESS = re.compile(r"(git\+)?https://[\w.-]+(:\d+)?/[\w./@+%#=&~-]+")  # with no room for a password


def source(setting: str | None) -> str:
    """Where a runner gets Kiosk. Never by name: a package of that name in an index would be a stranger's."""
    from importlib.metadata import distributions

    if not setting:
        text = next((each.read_text("direct_url.json") for each in distributions(name="kiosk-tui")), "")
        origin = json.loads(text or "{}")
        setting = origin.get("url", "")
        if vcs := origin.get("vcs_info"):
            setting = f"{vcs['vcs']}+{setting}@{vcs['commit_id']}"
        elif digest := origin.get("archive_info", {}).get("hash"):
            setting = f"{setting}#{digest}"
    if not _ADDRESS.fullmatch(setting):
        raise KioskError(
            "Kiosk knows no public address that GitHub could install it from. Set `schedule.source` in "
            "config.toml to a copy that you trust, such as git+https://github.com/YOU/kiosk@COMMIT."
        )
    return setting


def workflow(name: str, body: Json, address: str) -> str:
    flags = [f"--max-budget-usd={body.get('max_budget_usd', 5)}"]
    flags += [f"--model={body['model']}"] if "model" in body else []
    flags += [f"--allowedTools={rule}" for rule in body.get("allowed_tools", [])]
    if "${{" in (line := shlex.join(flags)) or not line.isprintable():
        raise KioskError("`model` and `allowed_tools` cannot hold ${{ or control characters.")
    cron = " ".join(body.get("cron", "").split())
    if cron and not (next_firing(cron, 0) and re.fullmatch(r"\d+( [\d*,/-]+){3} [0-6*,/-]+", cron)):
        raise KioskError("Use numbers: a single minute (hourly at most), and weekdays from 0, Sunday, to 6.")
    schedule = f"\n  schedule:\n    - cron: '{cron}' # UTC" * bool(cron)
    text = " " * 12 + _inert(body["prompt"]).replace("\n", "\n" + " " * 12)
    template = prompt("github-workflow") + "\n"
    return template.format(name=name, schedule=schedule, source=address, prompt=text, flags=line)


def _inert(text: str) -> str:
    """Spell out for `printf %b` what GitHub would evaluate, YAML would drop or a reviewer could not see."""

    def spelled(match: re.Match[str]) -> str:
        shown = match[0].isprintable() and match[0] not in ("\\", "$", " ")
        return match[0] if shown else "".join(f"\\x{byte:02x}" for byte in match[0].encode(errors="replace"))

    return re.sub(r"\\|\$(?=\{\{)|\s\Z|[^ -~\n]", spelled, text)
