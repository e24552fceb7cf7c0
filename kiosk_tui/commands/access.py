"""Reaching a model, and trusting a project."""

from kiosk_tui.commands.registry import Choice, Host, command
from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.model.catalogue import ALIASES
from kiosk_tui.model.discovery import discover
from kiosk_tui.project.saved import save_setting, save_trust
from kiosk_tui.store.history import find_conversation

_WAYS_ON = (
    Choice("Use an API key", "from the Claude Console"),
    Choice("Use a local server", "llama.cpp, Ollama, vLLM, LiteLLM"),
    Choice("Try the demo", "no key, no network"),
)
_NO_SUBSCRIPTION = "A Claude subscription (Pro or Max) does not work here: Kiosk needs an API key."


@command("login", during_turn=False)
async def login(host: Host, argument: str) -> None:
    """Store an API key, or choose a local server."""
    way = await host.choose("How should Kiosk reach a model?", _WAYS_ON, _NO_SUBSCRIPTION)
    if way == 2:
        host.leave(for_demo=True)
    elif (way == 0 and await _store_key(host)) or (way == 1 and await _store_server(host)):
        await _reopen(host)


@command("trust", during_turn=False)
async def trust(host: Host, argument: str) -> None:
    """Decide whether this project's own settings apply, or withdraw your trust."""
    if host.workbench.is_open:
        await host.workbench.reread_settings()
    settings, root = host.workbench.settings, host.workbench.options.root
    if settings.blanket_trust or not (settings.grants or settings.agreed):
        title = "Trusted for this run, by --trust" if settings.grants else "Trusted"
        about = "\n".join(settings.grants) or "This project asks for nothing that needs trust."
        return host.show(title, about)
    mark = "New: " if settings.agreed else ""
    lines = [f"• {mark}{grant}" for grant in settings.waiting]
    lines += [f"• {grant}" for grant in settings.grants if grant in settings.agreed]
    # Each choice, and the grants that hold after it if it changes them.
    choices: dict[Choice, tuple[str, ...] | None] = {Choice("Keep trusting it"): None}
    if settings.waiting:
        without = Choice("Go on without what is new" if mark else "Go on without it", "/trust asks again")
        choices = {without: None, Choice("Trust it", "whatever changes later will ask"): settings.grants}
    if settings.agreed:
        choices[Choice("Withdraw all trust")] = ()
    about = "\n".join([f"The files in {root} ask for this:", "", *(lines or ["nothing, at present"])])
    index = await host.choose("Do you trust this project?", list(choices), about)
    if (grants := list(choices.values())[index or 0]) is not None:
        save_trust(root, grants)
        await _reopen(host)
    return None


async def _store_key(host: Host) -> bool:
    about = "Paste a key from platform.claude.com. Only you can read the file it goes in."
    if not (key := await host.ask("API key", f"{about}\n{_NO_SUBSCRIPTION}", secret=True)):
        return False
    if key.startswith("sk-ant-oat"):
        raise KioskError(f"That is a subscription's token. {_NO_SUBSCRIPTION} Try /login again.")
    if host.workbench.settings.base_url:  # the local server's model would mean nothing to the API
        for name in ("base_url", "model", "context_window"):
            save_setting(name, None)
    save_setting("api_key", key)
    return True


async def _store_server(host: Host) -> bool:
    about = "The address of a server that speaks the Messages API."
    usual = host.workbench.configuration.client.base_url or "http://127.0.0.1:8080"
    if not (url := await host.ask("Local server", about, usual)):
        return False
    url = (url if "://" in url else f"http://{url}").rstrip("/").removesuffix("/v1")
    found = await discover(url)
    if not (model := await host.ask("Model", "Its name on that server.", found.model or ALIASES["sonnet"])):
        return False
    about = "The tokens that the server holds at once. Some servers drop what does not fit without a word."
    if not (window := await host.ask("Context window", about, str(found.window or 32768))):
        return False
    # The window is first, as the one that can be refused.
    for name, value in {"context_window": window, "base_url": url, "api_key": "none", "model": model}.items():
        save_setting(name, value)
    return True


async def _reopen(host: Host) -> None:
    workbench = host.workbench
    await workbench.load()
    if workbench.is_open:
        journal = workbench.conversation.journal
        await host.open(find_conversation(workbench.options.root, journal.id) if journal.stored else None)
