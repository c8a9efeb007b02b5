"""Curves and maps of a few inputs: fitted to their noise, or to a largest error."""
