"""Event files, from the bottom up: records, events, counters, trainings, directory."""
