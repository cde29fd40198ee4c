"""Measures every speed target beside its peer, and prints Markdown.

python benchmarks/run.py [NAME ...]     needs the bench extra, a C compiler and an idle machine
"""

import sys

import batches
import compositional
import engine
import features
import forms
import guessing
import interfaces
import jobs
import language
import loops
import messages
import neural
import neural_messages
import waiting
from lewis_env.checks import one_of
from timing import show

BENCHMARKS = {
    benchmark.__name__: benchmark
    for benchmark in (
        waiting.waiting,
        batches.batches,
        *(loops.loops, loops.dialogue_success),
        *(guessing.guessing_cost, guessing.guessing_growth, guessing.guessing_games),
        forms.forms,
        features.features,
        messages.message_runs,
        compositional.compositional,
        language.topographic_similarity,
        *(neural.stacked_runs, neural_messages.stacked_messages, neural_messages.learned_messages),
        *(engine.c_loop, engine.jax_scan, engine.rules),
        *(interfaces.open_spiel, interfaces.aec, interfaces.vector),
        *(interfaces.stable_baselines3, interfaces.start_up),
        *(jobs.sweeps, jobs.workers, jobs.networks, jobs.exact_mean, jobs.paper),
    )
}

if __name__ == "__main__":
    names = [one_of("benchmark", name, BENCHMARKS) for name in sys.argv[1:] or BENCHMARKS]
    rows = [row for name in names for row in BENCHMARKS[name]()]
    cells = [[*row, "yes" if met else "no"] for *row, met in rows]
    show(["what", "target", "measured", "met"], cells, "Speed, unless it says time", names=4)
