"""Text logs of any framework, read by the shapes of their lines.

marks      tells the bytes of numbers and of padding from the rest
tokens     cuts a block into lines or fields, and takes their numbers out
shapes     groups a block's lines by what is left, in bulk
folding    takes lines that never repeat a shape apart, into lines that do
lines/     works out, once per shape, what the numbers mean
scan       gives each line its shape's plan
extraction pulls the columns out, into records
trainings/ puts the records in order: trainings, steps, times and names
"""
