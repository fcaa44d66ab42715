"""A model with its data, as every sampler is handed it. A peer's Python needs neither fullcond nor the data sets."""

from __future__ import annotations

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
CACHE = Path(os.environ.get("PEERS_CACHE", "~/.cache/fullcond-peers")).expanduser().resolve()


@dataclass(frozen=True)
class Job:
    name: str
    model: Path
    data: Path  # JSON, or an R dump
    watch: tuple[str, ...]  # nodes or elements
    inits: Path | None = None  # for JAGS
    needs_inits: bool = False  # fullcond gets them too
    seed: int = 1
    chains: int = 4
    warmup: int = 1000
    draws: int = 5000
    dense: bool = False  # Stan's dense metric, nutpie's low-rank one
    retime: bool = True  # Stan writes every parameter as text, so time the same chains again without output


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]
