"""The tables that are folded from the changes, and the queries of them."""
