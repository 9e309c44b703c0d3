"""Jupyter notebooks: the trainings in their cells' outputs."""
