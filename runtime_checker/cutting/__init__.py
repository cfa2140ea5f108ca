"""Shortens a run without breaking it.

`shapes` reads from a loop's code what a cut would leave undone, and `aftermath` makes up for that. A `Policy` says when
to cut: by counting for `confirm`, and by time or by an earlier run's record for `fix --verify`.
"""
