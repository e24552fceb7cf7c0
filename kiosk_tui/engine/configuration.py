"""What all the conversations of one run of Kiosk share, kept true to the settings files."""

import asyncio
import os
import re
from collections.abc import Callable
from functools import cache, partial

from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.engine.allowance import Allowance
from kiosk_tui.engine.options import Options
from kiosk_tui.integrations.lsp import LanguageServers
from kiosk_tui.integrations.mcp import Servers
from kiosk_tui.model.client import Client
from kiosk_tui.permissions.rules import Rule, parse_rule, split_rules
from kiosk_tui.project.extensions import Sources
from kiosk_tui.project.files import Files
from kiosk_tui.project.settings import Settings, load_settings
from kiosk_tui.store.checkpoints import Checkpoints
from kiosk_tui.store.folders import project_folder


class Configuration:
    client: Client  # from the first `connect`

    def __init__(self, options: Options, attended: bool, servers_changed: Callable[[], None]) -> None:
        self.options = options
        self.attended = attended  # someone is there to answer prompts
        self.settings = Settings()
        self.allowance = Allowance(options.max_budget_usd)
        self.checkpoints_at = cache(partial(Checkpoints, folder=project_folder(options.root) / "checkpoints"))
        self.languages = LanguageServers()
        self.servers = Servers(options.root, servers_changed)
        advice = "A prompt goes before --allowedTools and --disallowedTools."
        allowed, denied = (tool_rules(texts, advice) for texts in (options.allowed, options.disallowed))
        rules = (
            *(parse_rule(rule, "allow", "--allowedTools", options.root) for rule in allowed),
            *(parse_rule(rule, "deny", "--disallowedTools", options.root) for rule in denied),
        )
        self.sources = Sources(
            Files(options.root), options.plugin_folders, options.mcp_configs, options.settings, rules
        )
        self._shadowed: dict[str, str | None] = {}  # the variables that settings have replaced

    @property
    def rules(self) -> tuple[Rule, ...]:
        return self.sources.rules + self.settings.rules

    async def read(self) -> Settings:
        """One at a time, since `sources` remembers."""
        options = self.options
        return await asyncio.to_thread(load_settings, options.root, trust=options.trust, sources=self.sources)

    def adopt(self, settings: Settings) -> None:
        for name, value in self._shadowed.items():
            os.environ.pop(name, None)
            os.environ.update({} if value is None else {name: value})
        self._shadowed = {name: os.environ.get(name) for name in settings.env}
        os.environ.update(settings.env)
        self.settings = settings
        self.servers.configure(settings.extensions.servers)
        self.languages.configure(settings.extensions.language_servers)

    def connect(self) -> None:
        settings = self.settings
        self.client = Client(
            settings.base_url, settings.api_key, settings.endpoint, settings.values.get("api_key_helper")
        )


def tool_rules(texts: tuple[str, ...], advice: str) -> list[str]:
    rules = [rule for text in texts for rule in split_rules(text)]
    for rule in rules:
        if not re.match(r"[A-Z*]|mcp__|\w+\(|(bash|read|edit|write|grep|glob)$", rule):
            raise KioskError(f"{rule!r} is not a tool rule. {advice}")
    return rules
