import gc

from phasepoint.cli import main

# Most commands are short, and spend much of that importing objects that never become garbage.
gc.set_threshold(200_000)
status = main()
# Python would search every imported library's objects for garbage, only to exit.
gc.freeze()
raise SystemExit(status)
