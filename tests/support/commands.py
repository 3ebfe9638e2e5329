"""Two ways to run the command: as it is installed, and forked with its libraries imported."""

import multiprocessing
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

COMMAND = str(Path(sys.executable).with_name("millsight"))
PATIENCE_S = 600


def run_installed(arguments, folder, environment):
    options = {"cwd": folder, "env": environment, "timeout": PATIENCE_S}
    return subprocess.run([COMMAND, *arguments], capture_output=True, text=True, **options)


def run_forked(arguments, folder, environment):
    """It has a process of its own too, but saves the second or two that importing takes."""
    context = multiprocessing.get_context("forkserver")
    with TemporaryDirectory() as scratch:
        outputs = Path(scratch, "stdout"), Path(scratch, "stderr")
        process = context.Process(target=_main, args=(arguments, folder, environment, outputs))
        process.start()
        try:
            process.join(PATIENCE_S)
        finally:
            if process.is_alive():
                process.kill()
                process.join()
        printed = (output.read_text() for output in outputs)
        return subprocess.CompletedProcess(arguments, process.exitcode, *printed)


def _main(arguments, folder, environment, outputs):
    from millsight.cli.main import main

    for descriptor, output in enumerate(outputs, 1):
        os.dup2(os.open(output, os.O_WRONLY | os.O_CREAT), descriptor)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv[1:] = arguments
    main()
