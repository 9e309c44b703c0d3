"""A log directory, from the bottom up: encode, storage, folder."""
