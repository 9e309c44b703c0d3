"""What the numbers of one line mean. This runs once per shape, never once per line."""
