"""What an agent talks to: hooks and MCP."""
