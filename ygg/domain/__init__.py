"""What a memory is and what may be saved: values and rules, with no I/O."""
