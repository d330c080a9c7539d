"""MCP at a public address, behind OAuth. It needs the extra `remote`."""
