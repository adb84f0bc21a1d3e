from functools import partial

from fedload_lab import api

run_unreported = partial(api.run, report=False)  # drawing would take longer than most of these runs
