"""The solver that finds the steps of records which name none."""
