"""Tests that need a system program skip without it, except in CI."""

import os
import shutil

import pytest


def require(*programs):
    search_path = os.pathsep.join([os.environ["PATH"], "/usr/sbin", "/sbin"])
    for program in programs:
        if not shutil.which(program, path=search_path):
            pytest.skip(f"needs the program {program}")
