"""Each use case, once. Every entry point calls these."""
