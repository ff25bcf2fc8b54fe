"""GPCD in a process that is killed in mid-training, or preempted by Slurm."""

import itertools
import os
import signal
import subprocess
import time

from gpcd.methods import GPCD

_STEPS = itertools.count()


class Mortal(GPCD):
    def end_step(self, batch):
        super().end_step(batch)
        step = str(next(_STEPS))
        if os.environ.get("DIE_AT_STEP") == step:
            os.kill(os.getpid(), signal.SIGKILL)
        if os.environ.get("PREEMPT_AT_STEP") == step and "SLURM_RESTART_COUNT" not in os.environ:
            job = "{SLURM_ARRAY_JOB_ID}_{SLURM_ARRAY_TASK_ID}".format(**os.environ)
            subprocess.run(["scancel", "--signal=USR2", job], check=True)
            time.sleep(60)
