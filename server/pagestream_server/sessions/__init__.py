"""Sessions: what clients may do to them, and how their pages get through the engine.

`state`, `options`, `planner` and `ledger` hold the decisions, and do no I/O.
"""
