"""What an agent may do: the tools that MCP offers, as operations."""
