import gc

from phasepoint.cli import main

status = main()
# Python would search every imported library's objects for garbage, only to exit.
gc.freeze()
raise SystemExit(status)
