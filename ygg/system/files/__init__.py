"""Reading and changing people's files, and ygg's logs."""
