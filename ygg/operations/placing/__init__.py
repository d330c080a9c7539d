"""Projects and spaces: making, moving and leaving them."""
