"""A server over stdio that does what the SDK would not let it. Its argument is JSON: cursor to page of tools."""

import json
import os
import sys

pages = json.loads(sys.argv[1])


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def call(name, arguments):
    if name == "crash":
        sys.exit("\x1b[31mout of cheese")
    if name == "roots":
        send(id="r", method="roots/list")
        return json.loads(input())["result"]["roots"][0]["uri"]
    if name == "grow":
        pages[""]["tools"].append({"name": "grown", "inputSchema": {"type": "object"}})
        send(method="notifications/tools/list_changed")
    if name == "env":
        return json.dumps(dict(os.environ))
    return f"{name} {json.dumps(arguments)}" + "\ud83d" * (name == "halve")


print("A banner, which is not JSON")
print("Starting up", file=sys.stderr)
for line in sys.stdin:
    request = json.loads(line)
    params = request.get("params") or {}
    if "id" not in request:
        continue
    if request["method"] == "initialize":
        about = {"protocolVersion": "2025-06-18", "serverInfo": {"name": "odd", "version": "1"}}
        result = about | {"capabilities": {"tools": {"listChanged": True}}}
    elif request["method"] == "tools/list":
        cursor = params.get("cursor") or ""
        result = pages.get(cursor) or {"tools": [], "nextCursor": cursor + "x"}
    else:
        result = {"content": [{"type": "text", "text": call(params["name"], params["arguments"])}]}
    send(id=request["id"], result=result)
