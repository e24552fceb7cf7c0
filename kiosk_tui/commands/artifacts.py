"""/artifact."""

from kiosk_tui.commands.registry import Choice, Host, command
from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.tools.artifact import artifacts_folder


@command("artifact", "artifacts", hint="[name]")
async def artifact(host: Host, argument: str) -> None:
    """Open a page that the model saved, in your browser."""
    saved = artifacts_folder(host.workbench.options.root).glob("*.html")
    pages = [page for page in saved if argument.casefold() in page.name.casefold()]
    if not pages:
        raise KioskError("There is no such page in this project. Ask the model for one as an artifact.")
    pages.sort(key=lambda page: page.stat().st_mtime, reverse=True)
    several = len(pages) > 1 and host.attended
    index = await host.choose("Open a page", [Choice(page.stem) for page in pages]) if several else 0
    if index is not None:
        host.show("Artifact", pages[index].as_uri())
        await host.browse(pages[index].as_uri())
