"""What the readers share for working on a whole block at once, with no Python object per point."""
