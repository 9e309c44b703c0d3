"""Event files, from the bottom up: events, counters, trainings, directory."""
