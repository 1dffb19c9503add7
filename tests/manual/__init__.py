"""Runs the commands that the manual shows. `python -m tests.manual doc/PAGE.md` follows one page.

Each page is followed from top to bottom, with a new service and new simulated servers. Every command must succeed,
unless `elsewhere.py` lists it. `scenarios.py` and `guides.py` give each page what its text takes for granted.
"""
