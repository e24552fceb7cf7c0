"""All settings files merged by rank, less what the project has not been trusted with."""

import hashlib
import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from kiosk_tui.contracts.access import MODES, Mode
from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.text import visible
from kiosk_tui.permissions import git_settings, policy
from kiosk_tui.permissions.rules import Rule
from kiosk_tui.permissions.sandbox.settings import SandboxSettings
from kiosk_tui.project import places, saved
from kiosk_tui.project.extensions import Extensions, Sources, discover
from kiosk_tui.project.files import Files, Section
from kiosk_tui.project.keys import INSTRUCTION_FILES, KEYS, SECRET_KEYS, Key
from kiosk_tui.project.layers import Layer
from kiosk_tui.project.sandbox import read_sandbox
from kiosk_tui.project.survey import Criteria, State, Survey
from kiosk_tui.store.folders import claude_folder, config_folder

_VARIABLES = {"model": "ANTHROPIC_MODEL", "effort": "CLAUDE_CODE_EFFORT_LEVEL", "endpoint": "KIOSK_ENDPOINT"}
_DISABLERS = {
    "auto": "permissions.disable_auto_mode",
    "bypassPermissions": "permissions.disable_bypass_permissions_mode",
}
_SECRETS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")


@dataclass(frozen=True, eq=False)
class Settings:
    model: str | None = None
    effort: str | None = None
    mode: Mode | None = None
    endpoint: str | None = None
    base_url: str | None = None
    api_key: str | None = field(default=None, repr=False)
    context_window: int | None = None
    autocompact: int | None = None
    cache_ttl: str | None = None
    output_style: str | None = None
    rules: tuple[Rule, ...] = ()
    extra_folders: tuple[Path, ...] = ()
    env: dict[str, str] = field(default_factory=dict, repr=False)
    modes: tuple[Mode, ...] = MODES  # those that no setting forbids
    excludes: tuple[str, ...] = ()
    own_excludes: tuple[str, ...] = ()  # those that are not the project's
    instruction_files: str = INSTRUCTION_FILES[0]
    blanket_trust: bool = False  # --trust, which also covers what turns up later
    grants: tuple[str, ...] = ()  # a line for each thing in the project's files that needs trust
    agreed: frozenset[str] = frozenset()  # the grants that the user has agreed to
    git_trusted: bool = True  # the repository's own settings name no program that waits for trust
    sandbox: SandboxSettings = field(default_factory=SandboxSettings)
    extensions: Extensions = field(default_factory=Extensions, repr=False)
    withheld: Extensions = field(default_factory=Extensions, repr=False)  # what there would be with trust
    folders: set[Path] = field(default_factory=set, repr=False)  # in which a change could alter all this
    layers: dict[Path, Layer] = field(default_factory=dict, repr=False)
    values: dict[str, Any] = field(default_factory=dict, repr=False)  # by key, for /config
    sources: dict[str, tuple[str, ...]] = field(default_factory=dict)  # key: the files or variable in effect
    unsupported: tuple[tuple[str, str], ...] = ()  # file and key
    problems: tuple[str, ...] = ()

    def sections(self, name: str) -> tuple[Section, ...]:
        """Lowest rank first, trusted or not."""
        return tuple(self.values.get(name, ()))

    def permits(self, grant: str) -> bool:
        return self.blanket_trust or grant in self.agreed

    @property
    def waiting(self) -> tuple[str, ...]:
        """The grants that are withheld."""
        return tuple(grant for grant in self.grants if not self.permits(grant))

    @property
    def trusted(self) -> bool:
        return not self.waiting


class _Merged:
    """The entries of some layers, lowest rank first."""

    def __init__(self, layers: list[Layer], permits: Callable[[str], bool]) -> None:
        self.items: dict[str, list[Any]] = {name: [] for name in KEYS}
        self.sources: dict[str, tuple[str, ...]] = {}
        for layer in layers:
            for key, value in layer.entries:
                if not _needs_trust(layer, key, value) or permits(_grant(key, value)):
                    self.add(key, value, layer.label)

    def add(self, key: Key, value: Any, source: str) -> None:
        self.items[key.name].append(value)
        earlier = () if key.shape == "value" else self.sources.get(key.name, ())
        self.sources[key.name] = earlier if source in earlier else (*earlier, source)

    def value(self, name: str) -> Any:
        return self.items[name][-1] if self.items[name] else None

    def all(self, name: str) -> tuple[Any, ...]:
        return tuple(self.items[name] if KEYS[name].shape == "section" else dict.fromkeys(self.items[name]))


def load_settings(root: Path, *, trust: bool = False, sources: Sources | None = None) -> Settings:
    """`trust` is `--trust`: it holds for this run only. `sources` remembers what earlier calls have read."""
    root = root.resolve()
    sources = sources or Sources(Files(root))
    layers = _read_layers(root, sources)
    _report_overridden(layers)
    problems = [problem for layer in layers for problem in layer.problems]
    try:
        agreed, subfolders = saved.load_trust(root)
    except KioskError as error:
        agreed, subfolders = [], []
        problems.append(str(error))

    permits = Settings(blanket_trust=trust, agreed=frozenset(agreed)).permits
    merged = _Merged(layers, permits)
    rules = tuple(rule for name in ("deny", "ask", "allow") for rule in merged.items[f"permissions.{name}"])
    extra_folders = merged.all("permissions.additional_directories")
    limits = policy.Policy(root, sources.rules + rules, extra_folders=extra_folders)
    excludes = merged.all("instructions.exclude")
    own = _Merged([layer for layer in layers if not layer.project], permits)
    own_excludes = own.all("instructions.exclude")
    kinds = merged.value("instructions.files") or Settings.instruction_files
    asked = [_grant(*entry) for layer in layers for entry in layer.entries if _needs_trust(layer, *entry)]

    def look(permits: Callable[[str], bool]) -> Extensions:
        sources.files.begin()
        for layer in layers:
            if not layer.managed or layer.path.parent.exists():
                sources.files.watch(layer.path.parent)
        return discover(sources, merged.all, permits, lambda path: policy.may_read(path, limits))

    withheld, extensions = Extensions(), look(lambda _: True)
    sandbox, loosenings, faults = read_sandbox(merged.all("sandbox"), root, permits)
    programs = git_settings.programs(root)
    asked += extensions.grants + loosenings + programs
    if not all(map(permits, extensions.grants)):
        withheld, extensions = extensions, look(permits)
    everything = Criteria(lambda _: True, lambda _: True, excludes, kinds, True, own_excludes=own_excludes)
    grants = tuple(dict.fromkeys(asked + _outside_instructions(root, subfolders, everything)))
    problems += dict.fromkeys(sources.files.problems + faults)
    env = dict(merged.items["env"])
    problems += _apply_variables(merged, env)
    modes = tuple(mode for mode in MODES if not (mode in _DISABLERS and merged.value(_DISABLERS[mode])))
    mode = merged.value("permissions.default_mode")
    return Settings(
        model=merged.value("model"),
        effort=merged.value("effort"),
        mode="default" if mode and mode not in modes else mode,
        endpoint=merged.value("endpoint"),
        base_url=merged.value("base_url"),
        api_key=merged.value("api_key"),
        context_window=merged.value("context_window"),
        autocompact=merged.value("autocompact"),
        cache_ttl=merged.value("cache_ttl"),
        output_style=merged.value("output_style"),
        values={
            name: merged.all(name) if key.shape != "value" else merged.value(name)
            for name, key in KEYS.items()
        },
        rules=rules,
        extra_folders=extra_folders,
        env=env,
        modes=modes,
        excludes=excludes,
        own_excludes=own_excludes,
        instruction_files=kinds,
        blanket_trust=trust,
        grants=grants,
        agreed=frozenset(agreed),
        git_trusted=all(map(permits, programs)),
        sandbox=sandbox,
        extensions=extensions,
        withheld=withheld,
        folders=set(sources.files.folders),
        layers={layer.path: layer for layer in layers},
        sources=merged.sources,
        unsupported=tuple((layer.label, name) for layer in layers for name in layer.unsupported),
        problems=tuple(problems),
    )


def differences(old: Settings, new: Settings) -> list[str]:
    """In a user's words."""
    before, after = old.values.get, new.values.get
    changed = [name for name, key in KEYS.items() if _plain(key, before(name)) != _plain(key, after(name))]
    for kind in ("hooks", "skills", "agents", "servers", "plugins", "styles"):
        if getattr(old.extensions, kind) != getattr(new.extensions, kind):
            changed.append({"servers": "MCP servers", "styles": "output styles"}.get(kind, kind))
    if (old.waiting, old.grants) != (new.waiting, new.grants):
        changed.append("trust")
    return list(dict.fromkeys(changed))


def _plain(key: Key, value: Any) -> Any:
    return [section.value for section in value or ()] if key.shape == "section" else value


def _read_layers(root: Path, sources: Sources) -> list[Layer]:
    layers = _layers(root, sources.settings)
    for index, layer in enumerate(layers):
        layer.read()
        if not layer.fault:
            sources.last_good[layer.path] = layer
        elif good := sources.last_good.get(layer.path):
            cause = layer.fault.replace(", so the file is skipped", "")
            layers[index] = replace(good, problems=[f"{cause} Its last good version stays in use."])
    texts = [(layer.path, layer.text) for layer in layers]
    sources.refused = {text: kept for text, kept in sources.refused.items() if text in texts}
    return [sources.refused.get((layer.path, layer.text), layer) for layer in layers]


def _layers(root: Path, flag: str) -> list[Layer]:
    """The settings files, lowest rank first."""
    managed = Path(places.MANAGED)
    _, main_checkout = places.checkouts(str(root))
    users = claude_folder() / "settings.json"
    projects = [root / ".claude/settings.json", root / ".kiosk/config.toml"]
    if os.path.realpath(root / ".claude") == os.path.realpath(users.parent):  # started in the home folder
        del projects[0]
    projects += [Path(main_checkout, ".claude/settings.local.json"), root / ".claude/settings.local.json"]
    drop_ins = sorted(managed.glob("managed-settings.d/[!.]*.json"))
    inline = Layer(root / "--settings", root, given=flag)
    flagged = inline if flag.startswith("{") else Layer(Path(flag), root, anchor=Path(flag).parent)
    return [
        Layer(users, root, anchor=users.parent),
        Layer(config_folder() / "config.toml", root),
        *(Layer(path, root, project=True) for path in dict.fromkeys(projects)),
        Layer(saved.settings_file(), root, saved=True),
        Layer(saved.settings_file(root), root, saved=True),
        *([flagged] if flag else []),
        *(Layer(path, root, managed=True) for path in (managed / "managed-settings.json", *drop_ins)),
    ]


def _report_overridden(layers: list[Layer]) -> None:
    """Say so when the user edits their config.toml in vain, since Kiosk saved another value before."""
    written, kept = layers[1], next(layer for layer in layers if layer.saved)
    values = {key: value for key, value in kept.entries if key.shape == "value"}
    for key, value in written.entries:
        if values.get(key, value) != value and written.path.stat().st_mtime > kept.path.stat().st_mtime:
            cause = f'"{key.name}" gives way to the value saved in {kept.label}. Remove one of the two.'
            written.report(cause, key.name.rpartition(".")[2])


def _apply_variables(merged: _Merged, env: dict[str, str]) -> list[str]:
    problems = []
    for name, variable in _VARIABLES.items():
        if value := env.get(variable, os.environ.get(variable)):
            try:
                merged.add(KEYS[name], KEYS[name].read(value), variable)
            except ValueError as expected:
                problems.append(f"{variable} is ignored. Make it {expected}.")
    return problems


def _needs_trust(layer: Layer, key: Key, value: object) -> bool:
    return layer.project and key.grant is not None and value not in key.free


def _grant(key: Key, value: Any) -> str:
    """A line that differs whenever the entry does, since trust is saved as these lines."""
    if isinstance(value, Rule):
        value = value.text
    elif key.name in SECRET_KEYS:
        value = _fingerprint(value)
    elif key.shape == "table":
        name, text = value
        value = f"{name}={_fingerprint(text) if name in _SECRETS else repr(text)}"
    return visible((key.grant or "").format(value)).replace("\n", "\\n")


def _fingerprint(secret: str) -> str:
    return "fingerprint " + hashlib.sha256(secret.encode()).hexdigest()[:16]


def _outside_instructions(root: Path, subfolders: list[str], everything: Criteria) -> list[str]:
    """A grant for each file from outside that the project would bring in, or exclude."""
    state = State(str(root))
    for folder in subfolders:
        state.touched.add_folder(folder)
    return list(Survey(everything, state).outside)
