"""Child processes that do not outlive the lab, even if it is killed.

`python -m fedload_lab.processes.child PARENT MODULE ARGUMENT...` runs a module as such a child.
"""

import os
import runpy
import signal
import sys
import threading
import time


def end_with_parent(parent: int) -> None:
    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=watch, daemon=True).start()


if __name__ == "__main__":
    end_with_parent(int(sys.argv[1]))
    del sys.argv[:2]
    runpy.run_module(sys.argv[0], run_name="__main__")
