"""From the records of a whole file to its trainings, their steps and their series."""
