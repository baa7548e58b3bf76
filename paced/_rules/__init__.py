"""The rules: no I/O, no sleeping, no threads. Time is passed in, as integer nanoseconds."""
