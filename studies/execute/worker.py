"""One job after another: `python -m gazerig.studies.execute.worker STUDY_FOLDER`.

Each line of its input is a list of runs. It answers with a line for each count of samples done,
and then with a table of the failures. It ends as soon as its input does, so it is never an orphan.
"""

import json
import os
import sys
import threading
from pathlib import Path
from queue import SimpleQueue


def serve(folder: Path) -> None:
    orders: SimpleQueue[bytes] = SimpleQueue()
    # A user's network may print or read, so the two pipes move out of its way.
    asked, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)

    def listen() -> None:
        for line in asked:
            orders.put(line)
        os._exit(0)

    threading.Thread(target=listen, daemon=True).start()

    from gazerig.studies.execute.job import execute
    from gazerig.studies.plan.run import Run
    from gazerig.studies.store.folder import StudyFolder

    while True:
        runs = [Run.parse(table) for table in json.loads(orders.get())]
        failures = execute(StudyFolder(folder), runs, lambda done: print(done, file=answers))
        print(json.dumps(failures), file=answers)


if __name__ == "__main__":
    try:
        serve(Path(sys.argv[1]))
    except (KeyboardInterrupt, BrokenPipeError):
        os._exit(1)
