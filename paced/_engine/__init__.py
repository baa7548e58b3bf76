"""A run: stages, their source and their consumer, joined up. A stream is a run of one stage."""
