"""From runs and a destination's records to what is new."""
