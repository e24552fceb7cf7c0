"""`kiosk agents`: the conversations that you have running on this machine."""

import argparse
import asyncio
from dataclasses import asdict

from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.text import to_json, visible
from kiosk_tui.integrations.peers import running


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="kiosk agents", description=__doc__)
    parser.add_argument("--json", action="store_true", help="print a JSON array")
    as_json = parser.parse_args(arguments).json
    try:
        peers = asyncio.run(running())
    except OSError as error:
        raise KioskError(f"The running conversations cannot be listed: {error}") from None
    if as_json:
        print(to_json([asdict(peer) for peer in peers]).decode())
    else:
        print(visible("\n".join(map(str, peers))) or "No Kiosk is running.")
    return 0
