"""Other programs that a project plugs in: hooks and MCP servers."""
