"""What runs in PEERS_PYTHON: `python -m benchmarks.peers PEER JOB_FILE SCORE_FILE`."""

import json
import sys
from dataclasses import asdict
from pathlib import Path

from benchmarks.job import Job
from benchmarks.peers import PEERS

peer, letter, answer = sys.argv[1:]
fields = json.loads(Path(letter).read_text())
job = Job(**fields | {"model": Path(fields["model"]), "data": Path(fields["data"])})
Path(answer).write_text(json.dumps(asdict(PEERS[peer](job))))
