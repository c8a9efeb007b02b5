"""Curves and maps of a few inputs: fitted to their noise, or to a largest error.

clean.py (no options), max_error.py, monotone.py and approximate.py are the ways in. Each sets a
Goal (goal.py): points from the rows, or from a guide through them (guides.py, polynomial.py).
ladder.py fits ever larger sums of Gaussians to it (gaussians.py), networks.py turns one into a
Network, and builds.py chooses its precision and form.
"""
