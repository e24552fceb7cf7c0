"""All the skills and commands in force, and what the model is told of them."""

import math
import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from kiosk_tui.contracts.text import visible
from kiosk_tui.project import places
from kiosk_tui.project.discovery import Finder, launch_folders, own_origins, plugin_origin, project_origins
from kiosk_tui.project.fields import Origin
from kiosk_tui.project.files import Files, MayLeave, Plugin, Section
from kiosk_tui.project.keys import switch
from kiosk_tui.project.skill_file import Skill as Skill
from kiosk_tui.project.skill_file import build_command, build_skill
from kiosk_tui.project.touched import split_glob

MAX_LISTING = 7500  # bytes: about 3,000 tokens

_BUNDLED = str(Path(__file__).parent.parent / "prompts")
_WIDTHS = (240, 180, 130, 90, 65, 45)  # of a line of the listing, in bytes
_USE_WHEN = re.compile(r"(?<=\. )(?=(?:Use|Trigger|Invoke)\w* (?:\w+ ){0,2}(?:when|for|if|on|before|after))")
_OVERRIDES: dict[str, Callable[[Skill], Skill]] = {
    "on": lambda skill: skill,
    "name-only": lambda skill: replace(skill, name_only=True),
    "user-invocable-only": lambda skill: replace(skill, for_model=False),
    "off": lambda skill: replace(skill, for_model=False, for_user=False).disarmed(),
}


def read_skills(
    files: Files,
    plugins: Sequence[Plugin],
    overrides: Sequence[Section],
    subfolders: Sequence[Path] = (),
    *,
    outside: MayLeave,
    permits: Callable[[str], bool] = lambda grant: False,
) -> list[Skill]:
    """Best first. No name or alias occurs twice. A project needs trust to override one of the user's."""
    named: dict[str, Skill] = {}
    for origin, group in _groups(files, plugins, subfolders, Finder(files, outside)):
        folder = os.path.dirname(origin.folder)
        subfolder = places.below(folder, str(files.root)) if origin.source == "project" else ""
        here: dict[str, Skill] = {}
        for skill in group:
            if subfolder and skill.paths:
                skill = replace(skill, paths=tuple(_below(subfolder, pattern) for pattern in skill.paths))
            if subfolder and skill.name in named:
                skill = replace(skill, name=f"{subfolder}:{skill.name}")
            if twin := here.get(skill.name):
                files.report(skill.label, f"{twin.label} is also named {skill.name}. Rename one of them.")
                skill = replace(skill, name=skill.aliases[0]) if skill.aliases else skill
            here.setdefault(skill.name, skill)
        for name, skill in here.items():
            named.setdefault(name, skill)

    states, own_states = _states(files, overrides)
    taken, skills = set(named), []
    for name, skill in named.items():
        if not taken.isdisjoint(skill.aliases):
            skill = replace(skill, aliases=tuple(alias for alias in skill.aliases if alias not in taken))
        taken.update(skill.aliases)
        state, own = (
            next((table[each] for each in (name, *skill.aliases) if each in table), "on")
            for table in (states, own_states)
        )
        is_free = state == own or skill.project or skill.source == "bundled"
        agreed = is_free or permits(visible(f"Set your skill {name} to {state}"))
        skills.append(_OVERRIDES[state if agreed else own](skill))
    return skills


def _groups(
    files: Files, plugins: Sequence[Plugin], subfolders: Sequence[Path], finder: Finder
) -> Iterator[tuple[Origin, Iterator[Skill]]]:
    origins = [*own_origins(files.root), *project_origins(files.root, launch_folders(files.root))]
    below = project_origins(files.root, map(str, subfolders))

    def skills_of(origin: Origin) -> tuple[Origin, Iterator[Skill]]:
        return origin, finder.read(origin, [Path(origin.folder, "skills")], build_skill, skills=True)

    yield from map(skills_of, origins)
    for origin in origins:
        yield origin, finder.read(origin, [Path(origin.folder, "commands")], build_command)
    for plugin in plugins:
        origin = plugin_origin(plugin, files.root)
        yield origin, finder.read(origin, plugin.skills, build_skill, skills=True)
        yield origin, finder.read(origin, plugin.commands, build_command)
    # Last of all, so that touching a folder never changes what a name means.
    yield from map(skills_of, [Origin("bundled", _BUNDLED, files.root), *below])


def _below(folder: str, pattern: str) -> str:
    escaped = re.sub(r"[][{}*?!\\]", r"\\\g<0>", folder)
    sign, glob = split_glob(pattern)
    return f"{sign}{escaped}/{glob}"


def _states(files: Files, overrides: Sequence[Section]) -> tuple[dict[str, str], dict[str, str]]:
    """With the project's files, and without."""
    states, own = dict[str, str](), dict[str, str]()
    for section in overrides:
        if not isinstance(section.value, dict):
            cause = '"skillOverrides" is skipped. Make it a table of names and states.'
            files.report(section, cause, "skillOverrides")
            continue
        for name, value in section.value.items():
            word = str(value).strip().lower().replace("_", "-")
            if (state := {True: "on", False: "off", None: word}[switch(word)]) in _OVERRIDES:
                states[name] = state
                own |= {} if section.project else {name: state}
            else:
                cause = f'the override for "{name}" is skipped. Make it one of {", ".join(_OVERRIDES)}.'
                files.report(section, cause, name)
    return states, own


def listing(skills: Sequence[Skill], touched: Callable[[Sequence[str]], bool]) -> str:
    """A line a skill, within MAX_LISTING: descriptions shrink, then only names are left, then a count."""
    rows = [_row(skill) for skill in skills if skill.for_model and (not skill.paths or touched(skill.paths))]
    for width in _WIDTHS:
        if sum(min(width, len("".join(row))) for row in rows) < MAX_LISTING:
            text = "\n".join(_line(*row, width) for row in rows)
            if len(text.encode()) <= MAX_LISTING:
                return text
    names, others = _cut(", ".join(name for name, _, _ in rows), MAX_LISTING - 100), ""
    if names.endswith("…"):
        names = names.rpartition(", ")[0]
        others = f", and to find {len(rows) - len(names.split(', ')):,} more"
    return f"{names}\nSearch the skills to see what these do{others}."


def _row(skill: Skill) -> tuple[str, str, str]:
    """The name, what it does and when to use it. Many descriptions end with the last, where a cut would fall."""
    if skill.name_only:
        return visible(skill.name), "", ""
    what, *rest = _USE_WHEN.split(skill.description[:1536], maxsplit=1)
    cues = "; ".join(trigger.description or trigger.pattern for trigger in skill.triggers)
    when = " ".join(filter(None, [skill.when, cues and f"Triggers: {cues}", *rest]))
    return visible(skill.name), visible(what.strip()), visible(when[:1536])


def _line(name: str, what: str, when: str, width: int) -> str:
    room = width - len(name.encode()) - 5
    if not what or room < 12:
        return f"- {name}"
    when = _cut(when, max(room * 2 // 5, room - len(what.encode()))) if room >= 80 else ""
    return f"- {name}: {_cut(what, room - len(when.encode()))} {when}".rstrip()


def _cut(text: str, size: int) -> str:
    data = text.encode()
    return text if len(data) <= size else data[: size - 3].decode(errors="ignore") + "…"


def search(skills: Sequence[Skill], query: str) -> list[Skill]:
    """The skills open to the model that match a word of the query, best first; all of them for no words."""
    skills = [skill for skill in skills if skill.for_model]
    query = query.strip().casefold().lstrip("/")
    names = [[name.casefold() for name in (skill.name, *skill.aliases)] for skill in skills]
    cues = [[f"{each.pattern} {each.description}" for each in skill.triggers] for skill in skills]
    texts = [" ".join([s.description, s.when, *own]).casefold() for s, own in zip(skills, cues, strict=True)]
    scores = [1000.0 if query in own else 0.0 for own in names]
    words = list(dict.fromkeys(re.findall(r"[^\W_]+", query)))[:30]
    for word in words:
        stem = re.compile(r"(?<![a-z0-9])" + re.sub(r"(?<=...)(?:ing|ed|es|s|e)$", "", word))
        hits = [
            2 * any(map(stem.search, own)) + bool(stem.search(text))
            for own, text in zip(names, texts, strict=True)
        ]
        rarity = math.log(1 + len(skills) / (1 + sum(map(bool, hits))))
        scores = [score + hit * rarity for score, hit in zip(scores, hits, strict=True)]
    ranked = sorted(zip(scores, skills, strict=True), key=lambda pair: -pair[0])
    return [skill for score, skill in ranked if score or not words]
