"""Console logs that lie above their training's output folder."""

from collections import Counter

from tlsync.assembly.copies import is_other_view
from tlsync.assembly.piece import Piece
from tlsync.assembly.resumes import stitch_across_files


def move_to_outputs(logs: list[Piece], *outputs: list[Piece]) -> None:
    """Move each training of `logs` to the one output folder that has the same values."""
    trainings = stitch_across_files([piece for piece in logs if piece.is_run])
    logs[:] = [piece for piece in logs if not piece.is_run]
    # For each log, the length of the longest view of it in each output folder that has one.
    views = {
        log: {
            index: max(lengths)
            for index, output in enumerate(outputs)
            if (lengths := [len(p.lead) for p in output if p.is_run and is_other_view(log, p)])
        }
        for log in trainings
    }
    suitors = Counter(index for found in views.values() for index in found)
    for log, found in views.items():
        # Runs of one seed agree as far as they go, so among rivals only an equal length counts.
        contested = len(found) > 1 or any(suitors[index] > 1 for index in found)
        homes = [
            index for index, length in found.items() if length == len(log.lead) or not contested
        ]
        (outputs[homes[0]] if len(homes) == 1 else logs).append(log)
