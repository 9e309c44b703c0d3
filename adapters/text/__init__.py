"""Text logs of any framework, read by the shapes of their lines.

folding    rewrites lines that never repeat a shape into lines that do
    shapes     finds a block's numbers and groups its lines by what is left, in bulk
lines/     works out, once per shape, what the numbers mean
scan       pulls the columns out, into records
trainings/ puts the records in order: trainings, steps, times and names
"""
