"""Run benchmarks one after another, and write their rows into docs/figures.md.

python tools/bench/run.py [--full] [SCRIPT ...]
"""

import argparse
import ast
import os
import re
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
PAGE = HERE.parents[1] / "docs" / "figures.md"
SECTIONS = {
    "learning": "Learning",
    "baselines": "Beside a reflex",
    "tasks": "Tasks",
    "task_peers": "Tasks beside other libraries",
    "task_changes": "Tasks that change",
    "task_ports": "Tasks through a port",
    "task_speed": "The speed of a task",
    "teaching": "Teaching",
    "showing": "Teaching in tasks",
    "teaching_ports": "Teaching through the socket and the keys",
    "strays": "Stray presses and added actions",
    "camera": "A camera",
    "changes": "Changes in mid-life",
    "end_to_end": "Through the port",
    "boards": "Text boards",
    "gym_robot": "The robot in Gymnasium",
    "trials": "A trial",
    "stopping": "Stopping",
    "holds": "Holds",
    "kills": "Kills and restarts",
    "soak": "Faults",
    "parsers": "Fuzzing",
    "daemon": "The daemon",
    "monitor": "The monitor",
    "commands": "Commands",
    "predictions": "Predictions",
    "learn": "robotd learn",
    "experiments": "Experiments",
    "networks": "Networks",
    "report": "Reports",
}


def section(script, flags):
    path = HERE / f"{script}.py"
    # These pin an older BLAS kernel on some machines, which would slow the peers.
    environment = {k: v for k, v in os.environ.items() if not k.startswith("OPENBLAS_")}
    environment["OPENBLAS_NUM_THREADS"] = "1"
    # Benchmarks use the rigs of the tests.
    paths = [str(HERE.parents[1] / "tests" / "support"), os.environ.get("PYTHONPATH")]
    environment["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
    command, rows = [sys.executable, path, *flags], []
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as process:
        for line in process.stdout:
            print(line, end="", flush=True)
            rows += [line] * line.startswith("| ")
    if process.returncode:
        sys.exit(f"{script} failed, and its figures are left as they were.")
    method = ast.get_docstring(ast.parse(path.read_text()))
    command = " ".join(["python tools/bench/run.py", *flags, script])
    head = "| What | Figure | Target |\n|---|---|---|\n"
    return f"{method}\n\n`{command}`\n\n{head}{''.join(rows)}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scripts", nargs="*", metavar="SCRIPT", help=", ".join(SECTIONS))
    parser.add_argument("--full", action="store_true", help="the long forms: over an hour")
    arguments = parser.parse_args()
    for script in arguments.scripts or SECTIONS:
        title, text = SECTIONS[script], section(script, ["--full"] * arguments.full)
        opening, *parts = re.split(r"^## (.*)\n", PAGE.read_text(), flags=re.MULTILINE)
        texts = dict(zip(parts[::2], parts[1::2], strict=True)) | {title: text}
        shown = [f"## {t}\n\n{texts[t].strip()}\n" for t in SECTIONS.values() if t in texts]
        PAGE.write_text("\n".join([opening.strip() + "\n", *shown]))
