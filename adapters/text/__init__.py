"""Text logs of any framework, read by the shapes of their lines.

shapes     finds a block's numbers and groups its lines by what is left, in bulk
folding    takes lines that never repeat a shape apart, into lines that do
lines/     works out, once per shape, what the numbers mean
scan       pulls the columns out, into records
trainings/ puts the records in order: trainings, steps, times and names
"""
