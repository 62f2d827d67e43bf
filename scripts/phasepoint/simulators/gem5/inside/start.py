"""The config script: `gem5.opt start.py TASK.json PROGRAM [ARGUMENT...]`."""

import runpy
import sys
from pathlib import Path

sys.dont_write_bytecode = True
sys.path = [*sys.path[1:], str(Path(__file__).parents[1])]
runpy.run_module("inside.tasks", run_name="__main__")
