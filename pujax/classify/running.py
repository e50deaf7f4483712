"""Running a recipe: its pilot, and then its learners. Those on the host run while the nets compile and train."""

import dataclasses
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial

import numpy as np
import pandas as pd

from pujax.classify.assembly import assemble
from pujax.classify.learners import Learned, Learner, Task
from pujax.classify.model import Model
from pujax.classify.problem import Problem
from pujax.classify.recipe import Recipe
from pujax.driver import Supervision
from pujax.features import Encoder, Source
from pujax.features.encoded import encoded


def run_recipe(recipe: Recipe, problem: Problem, random: np.random.Generator, supervision: Supervision) -> Model:
    def with_time_for(tasks_left: int) -> Supervision:
        """An equal part of the time that is left. What a task does not use goes to the later ones."""
        now = time.monotonic()
        return supervision._replace(deadline=now + (supervision.deadline - now) / tasks_left)

    learners, source, split, pilot = dict(enumerate(recipe.learners)), problem.source, problem.split(recipe.folds), None
    on_host = [number for number, learner in learners.items() if getattr(learner, "on_host", False)]
    in_turn = [number for number in learners if number not in on_host]
    if recipe.pilot and recipe.prior is None:
        pilot = run_recipe(recipe.pilot, problem, random, with_time_for(len(in_turn) + 1))
    prior, abandoned = pilot.prior if pilot else recipe.prior, threading.Event()
    encoders = [fitted_encoder(learner, source) for learner in recipe.learners]

    def task(number: int, random: np.random.Generator, supervision: Supervision) -> Task:
        return Task(
            source=source,
            encoder=encoders[number],
            split=split,
            seeds=recipe.seeds,
            random=random,
            prior=prior,
            calibrated=recipe.calibrated,
            labeling=recipe.labeling,
            stopping=recipe.stopping,
            supervision=supervision,
            abandoned=abandoned,
        )

    for number in on_host:
        encoded(source, learners[number].encoder)  # now, or two threads would each do it
    with ThreadPoolExecutor(1) as thread:
        try:
            started = {
                number: thread.submit(learners[number].fit, task(number, own, with_time_for(2)))
                for number, own in zip(on_host, random.spawn(len(on_host)), strict=True)
            }
            learned = {}
            for place, number in enumerate(in_turn):
                alike = [started[other] for other in on_host if encoders[other] is encoders[number]]
                rival = partial(_best_merit, alike[0]) if alike else None
                own_supervision = with_time_for(len(in_turn) - place)._replace(rival=rival)
                learned[number] = learners[number].fit(task(number, random, own_supervision))
            learned |= {number: future.result() for number, future in started.items()}
        finally:
            abandoned.set()
    model = assemble(recipe, [(encoders[number], learned[number]) for number in learners], problem, split, prior)
    return model if pilot is None else dataclasses.replace(model, prevalence=pilot.prevalence)


def _best_merit(learning: Future[Learned]) -> np.ndarray:
    """For each seed, once the learner is done. One that has no epochs has no merit."""
    merits = learning.result().training.history.get("log_likelihood", np.full((1, 1), -np.inf))
    return np.nanmax(merits, 1)


def fitted_encoder(learner: Learner, source: Source) -> Encoder:
    suits = learner.encoder.reads_tables or not isinstance(source.positive, pd.DataFrame)
    if not suits or (encoder := source.once(learner.encoder.fit)) is None:
        raise ValueError(f"the recipe's {learner.encoder.__name__} does not suit these rows")
    return encoder
