"""`--watch`: syncing again whenever a log changes."""
