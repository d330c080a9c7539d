"""Finding a peer, dialing it and listening for it."""
