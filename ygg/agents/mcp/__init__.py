"""The MCP server. All but `tools` and `results` load only the standard library and the client."""
