"""The hooks that hosts run: `process` hands an event to the daemon, which runs `respond`."""
