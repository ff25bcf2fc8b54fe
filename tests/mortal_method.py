"""GPCD in a process that is killed in mid-training."""

import itertools
import os
import signal

from gpcd.methods import GPCD

_STEPS = itertools.count()


class Mortal(GPCD):
    def end_step(self, batch):
        super().end_step(batch)
        if os.environ.get("DIE_AT_STEP") == str(next(_STEPS)):
            os.kill(os.getpid(), signal.SIGKILL)
