"""The model, its effort and speed, and other settings. A change that costs the cache says so first."""

from kiosk_tui.commands.registry import Choice, Host, columns, command
from kiosk_tui.context import prices
from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.text import shorten, thousands
from kiosk_tui.model.catalogue import ALIASES, FAST_MODELS, check_effort, find_model
from kiosk_tui.project.keys import EFFORTS, KEYS, SECRET_KEYS, fold
from kiosk_tui.project.output_styles import find_style
from kiosk_tui.project.saved import save_setting
from kiosk_tui.store.folders import config_folder

_THEMES = [
    Choice("dark", "light text on near black"),
    Choice("light", "dark text on paper white"),
    Choice("terminal", "your terminal's own colours and background"),
]


@command("model", hint="[name]", during_turn=False)
async def model(host: Host, argument: str) -> None:
    """Change the model, here and for new conversations."""
    asker = host.workbench.session.asker
    choices = [Choice(alias, find_model(alias).name) for alias in ALIASES]
    if not (name := argument or await _pick(host, f"Model: {asker.model.name}", choices)):
        return
    new = find_model(name, host.workbench.settings.context_window)
    if asker.client.endpoint.anthropic and not new.is_claude:
        raise KioskError(f"{name!r} is not a Claude model. Use an id, or one of: {', '.join(ALIASES)}.")
    hooking, switch = host.workbench.session.hooking, {"from_model": asker.model.id, "to_model": new.id}
    if blocked := (await hooking.fire("PreModelSwitch", switch)).blocked:
        raise KioskError(f"A hook kept the model as it is: {blocked}")
    stays_fast = asker.fast and new.fast
    if new.id == asker.model.id or await _agreed(host, f"Change to {new.name}", new.id, stays_fast):
        asker.model, asker.fast = new, stays_fast
        await _settle(host, f"Model: {new.name}", model=name)
        await hooking.fire("PostModelSwitch", switch)


@command("effort", hint="[level]", during_turn=False)
async def effort(host: Host, argument: str) -> None:
    """Change how hard the model thinks."""
    session = host.workbench.session
    asker = session.asker
    if not asker.model.efforts:
        raise KioskError(f"{asker.model.name} has no effort levels. Choose another model with /model.")
    choices = [Choice(level) for level in asker.model.efforts]
    if not (level := argument or await _pick(host, f"Effort: {asker.effort}", choices)):
        return
    if (level := check_effort(level)) not in asker.model.efforts:
        raise KioskError(f"{asker.model.name} takes only: {', '.join(asker.model.efforts)}.")
    free = level == asker.effort or session.setup.effort_keeps_cache
    if free or await _agreed(host, f"Change the effort to {level}", asker.model.id, asker.fast):
        asker.effort = level
        saved = {} if level == EFFORTS[-1] else {"effort": level}  # too dear to become a default by accident
        await _settle(host, f"Effort: {level}{', and the cache holds' if free else ''}", **saved)


@command("fast", hint="[on | off]", during_turn=False)
async def fast(host: Host, argument: str) -> None:
    """Turn fast mode on or off: quicker answers at twice the price."""
    asker = host.workbench.session.asker
    if argument.lower() not in ("", "on", "off"):
        raise KioskError("Use /fast, /fast on or /fast off.")
    on = argument.lower() == "on" if argument else not asker.fast
    if on and not (asker.model.fast and asker.client.endpoint.anthropic):
        raise KioskError(f"Fast mode needs Anthropic's API and one of: {', '.join(FAST_MODELS)}. See /model.")
    state = "on" if on else "off"
    if on == asker.fast or await _agreed(host, f"Turn fast mode {state}", asker.model.id, on):
        asker.fast = on
        await _settle(host, f"Fast mode is {state}")


@command("theme", hint="[dark | light | terminal]")
async def theme(host: Host, argument: str) -> None:
    """Change the colours, now and from now on."""
    now = host.workbench.settings.values.get("theme") or "dark"
    if name := argument or await _pick(host, f"Theme: {now}", _THEMES):
        save_setting("theme", name)
        await host.workbench.reread_settings()
        host.show(f"Theme: {host.workbench.settings.values['theme']}", "")


@command("config", hint="[key=value]", during_turn=False)
async def config(host: Host, argument: str) -> None:
    """Show each setting with its source, or save one (an empty value removes it)."""
    if not argument:
        return _show_settings(host)
    given, equals, value = (part.strip() for part in argument.partition("="))
    names = {fold(name): key.name for key in KEYS.values() for name in (key.name, key.claude) if name}
    name, group = names.get(fold(given), ""), names.get(fold(given.partition(".")[0]))
    if (key := KEYS.get(name or group or "")) and key.shape != "value":
        how = ", or use /permissions or /add-dir" if name.startswith("permissions.") else ""
        file = config_folder() / "config.toml"
        raise KioskError(f"/config saves single values, and {key.name} holds several. Edit {file}{how}.")
    if not (equals and name):
        raise KioskError("Write it as /config KEY=VALUE, with a key that /config lists.")
    value = value.strip("\"'")
    if name == "api_key":
        raise KioskError("Use /login for a key, so that it is never shown.")
    if name in SECRET_KEYS:
        raise KioskError(f"Set {name} in your config.toml, so that it is never shown.")
    if name == "output_style":
        return await _set_style(host, value)
    if value and name in ("model", "effort"):
        return await {"model": model, "effort": effort}[name](host, value)
    await _settle(host, f"Saved: {name} = {value}" if value else f"Removed: {name}", **{name: value or None})
    if name in ("base_url", "endpoint", "api_key_helper", "context_window"):
        host.show("", "It applies from the next start.")
    return None


async def _set_style(host: Host, name: str) -> None:
    session, styles = host.workbench.session, host.workbench.settings.extensions.styles
    choices = [Choice(style.name, style.description) for style in styles.values()]
    if not (name := name or await _pick(host, f"Output style: {session.setup.style.name}", choices)):
        return
    style, asker = find_style(name, styles), session.asker
    change = f"Change the style to {style.name}"
    if style == session.setup.style or await _agreed(host, change, asker.model.id, asker.fast):
        session.setup.style = style
        session.setup.record_prefix()
        await _settle(host, f"Output style: {style.name}", output_style=style.name)


def _show_settings(host: Host) -> None:
    settings = host.workbench.settings
    rows = []
    for name, value in settings.values.items():
        if KEYS[name].shape == "section":
            value = "(set)" if value else ""
        elif KEYS[name].shape != "value":  # a table's values can be secrets
            value = ", ".join(
                str(each[0] if isinstance(each, tuple) else getattr(each, "text", each)) for each in value
            )
        shown = "(set)" if value and name in SECRET_KEYS else "-" if value in (None, "") else str(value)
        rows.append((name, shorten(shown, 40), ", ".join(settings.sources.get(name, ()))))
    host.show("Settings", columns(rows))
    if settings.unsupported:
        host.show("Not implemented by Kiosk", columns([(key, file) for file, key in settings.unsupported]))


async def _pick(host: Host, title: str, choices: list[Choice]) -> str:
    index = await host.choose(title, choices)
    return "" if index is None else choices[index].label


async def _agreed(host: Host, change: str, model_id: str, fast: bool) -> bool:
    asker = host.workbench.session.asker
    if not asker.conversation.ledger.warm_for:
        return True
    await asker.conversation.ledger.load_prices()
    prompt = asker.next_prompt(intact=0)
    rebuilt = prices.dollars(prices.cost(model_id, prompt, fast), 3)
    as_it_is = prices.dollars(asker.price(asker.next_prompt()), 3)
    about = f"The cache is warm. This writes {thousands(prompt.prompt)} tokens to it again: {rebuilt}, not {as_it_is}."
    return await host.confirm(f"{change}?", about)


async def _settle(host: Host, outcome: str, **saved: object) -> None:
    host.workbench.session.setup.record_model()
    for name, value in saved.items():
        save_setting(name, value)
        await host.workbench.reread_settings()
    host.show(outcome, "")
