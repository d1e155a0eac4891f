"""Audit a real model on two made-up films, from video files to a report. `make demo` runs this.

The model cannot have seen films that were rendered a moment ago, so it must recognise neither.
It is too small to say what all its answers stand for, so a verdict may wait for your rulings.
"""

import sys
from pathlib import Path

import disco
from disco.cli.score import print_scores
from disco.films import render_film
from gaussmarker._common import terminal

MODEL = "hf:HuggingFaceTB/SmolVLM-256M-Instruct"


def made_up_work(folder: Path, seed: int, label: str) -> disco.Work:
    film = render_film(folder / f"film-{seed}.mp4", seed=seed, seconds=300)
    stills = folder / f"frames-{seed}"
    if not stills.exists():
        disco.extract_frames(folder / f"film-{seed}.mp4", stills, scenes=10, shots=1)
    return disco.Work.model_validate({"title": film.title, "source": stills, "label": label})


def main(out: Path) -> None:
    terminal.quieten_libraries()
    out.mkdir(parents=True, exist_ok=True)
    works = [made_up_work(out, 1, "suspect"), made_up_work(out, 2, "clean")]
    probes = disco.Probes(max_tokens=48)
    model = disco.open_model(MODEL)
    run = disco.Audit(works, model, out / "run", probes=probes, track=terminal.track).run()
    print_scores(run.score(), as_json=False)
    print(f"Open {disco.write_report(run, out / 'report.html')[0]} in a browser.")


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "demo/audit"))
