"""Time `fullcond mark` on 200 scripts, no two alike, in which a fifth of the answers have a slip."""

import random
import tempfile
import time
from pathlib import Path

from fullcond.cli import main

rng = random.Random(1)


def usually(right: str, slip: str) -> str:
    return slip if rng.random() < 0.2 else right


def script(k: int) -> str:
    """Answers to `hierarchical-normal` in BUGS, mathematics and R. Every other script has headings."""
    answers = [
        f"""for (j in 1:m) {{
          Q{k}[j] <- sum(g == j) / sigma2 + 1 / tau2
          theta[j] ~ dnorm((sum(y[g == j]) / sigma2 + mu / tau2) / Q{k}[j], {usually("", "1 / ")}Q{k}[j])
        }}""",
        f"""P{k} = {usually("m", "N")} / tau2 + 1 / gamma0sq
        mu | rest ~ N((sum(theta) / tau2 + mu0 / gamma0sq) / P{k}, variance = 1 / P{k})""",
        f"""T{k} <- sum((theta - mu)^2)
        tau2 <- 1 / rgamma(1, (eta0 + {usually("m", "N")}) / 2, (eta0 * tau0sq + T{k}) / 2)""",
        f"""S{k} <- sum((y - theta[g])^2)
        sigma2 ~ dinvgamma((nu0 + N) / 2, (nu0 * sigma0sq + S{k}){usually(" / 2", "")})""",
    ]
    return "\n".join(f"# Question {number}\n" * (k % 2) + answer for number, answer in enumerate(answers, 1))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        homework, scripts, out = (Path(name, part) for part in ("homework.toml", "scripts", "marks"))
        homework.write_text('name = "hierarchical-normal"')
        scripts.mkdir()
        for k in range(200):
            (scripts / f"student-{k:03}.txt").write_text(script(k))
        main(["mark", str(homework), str(scripts), "--out", str(out), "--cores", "1"])
    print(f"{time.process_time():.1f} s of CPU time, with the import.")
