"""Saving and restoring a pipeline."""

import asyncio
import contextlib
import pickle

import numpy as np
import pytest
from scipy.signal import lfilter

from crawler.forecasting.fits import own_fits, run_fits
from crawler.forecasting.group import Group
from crawler.forecasting.pipeline import Pipeline
from crawler.forecasting.settings import Assignment
from crawler.play.checkpoints import Checkpoints
from crawler.runtime.array_codec import decode, encode
from crawler.runtime.database import Database
from crawler.runtime.log_aggregator import LogAggregator
from crawler.runtime.workers import InlineWorkers
from tests.fixtures.make_state import HERE
from tests.support import stamps

PLUGIN = str(HERE / "counting.py")
VALUES = (np.sin(np.arange(130) / 2) + np.random.default_rng(0).normal(0, 0.3, 130)).round(1)
QUICK_FITS = {"refit_every": 25}


class Run:
    """One stream in a group of its own, with its fits and isolated members run in this process."""

    def __init__(self, database, name="s.json", **entry):
        self.database, self.events = database, LogAggregator()
        assignment = Assignment.model_validate(entry)
        self.pipeline = Pipeline(name, assignment, [70, 310], 0, self.events.fault)
        self.checkpoints = Checkpoints(database, self.events)
        assert self.checkpoints.resume(self.pipeline)
        self.group = Group(assignment, 0, lambda: InlineWorkers(0), lambda: 0.0, self.events)
        self.group.join(self.pipeline)

    def play(self, first, last):
        async def scenarios(end):
            self.pipeline.observe(stamps(end), VALUES[:end])
            for fit in list(self.group.fits([self.pipeline])):
                await run_fits([fit], InlineWorkers(0), self.events.fault)
            (forecasts,) = (await self.group.forecast([self.pipeline])).values()
            return [each.forecast.scenarios(9).tolist() for each in forecasts]

        async def play():
            return [await scenarios(end) for end in range(first, last)]

        return asyncio.run(play())

    def save(self):
        self.checkpoints.keep(self.pipeline)
        self.database.save()
        return self


@pytest.fixture
def database():
    with contextlib.closing(Database(None)) as database:
        yield database


def played(database, **entry):
    run = Run(database, **entry)
    run.play(70, 100)
    return run.save()


def edit_models(database, edit):
    models = decode(*database.connection.execute("SELECT checksum, state FROM checkpoints").fetchone())
    edit(models)
    database.connection.execute("UPDATE checkpoints SET checksum = ?, state = ?", encode(models))


@pytest.mark.parametrize(
    "entry",
    [
        {},
        {
            "use": [
                "last",
                "mean",
                "zero",
                "holt_winters",
                "var",
                {"strategy": "arima", "options": {"order": [1, 0, 1]}},
            ]
        },
        {"use": [{"strategy": "ar", "isolate": True}, {"strategy": "holt_winters", "isolate": True}]},
        {"use": [{"strategy": "holt_winters", "options": QUICK_FITS}], "ensemble": "donate"},
        {"use": ["z1"], "name": "z1~a~70.json"},
        {"use": ["copula"], "name": "z3~a~b~c~70.json"},
    ],
    ids=["default", "classical", "isolated", "donate", "z1", "copula"],
)
def test_built_ins_are_saved_without_pickle_and_resume_exactly(database, entry):
    original = played(database, **entry)
    (saved,) = database.connection.execute("SELECT state FROM checkpoints").fetchone()
    assert b"pickle" not in saved
    assert b"numpy" not in saved
    restored = Run(database, **entry)
    assert restored.play(100, 130) == original.play(100, 130)
    assert not restored.events.faults


def test_the_order_of_ar_is_chosen_without_a_worker(database):
    shocks, pipeline = np.random.default_rng(0).normal(size=600), Run(database, use=["ar"]).pipeline
    pipeline.observe(stamps(600), lfilter([1], [1, 0, 0, 0, 0, -0.8], shocks))
    assert list(own_fits(pipeline)) == []
    assert pipeline.members[0].strategy.order == 5


def test_a_learner_is_fitted_again_at_once(database):
    use = [{"strategy": "neighbours", "options": {"pooled": False}}]
    played(database, use=use)
    restored = Run(database, use=use)
    restored.play(100, 101)
    assert [row[1:3] for row in restored.pipeline.member_scores()] == [("neighbours", 1.0)] * 2


@pytest.mark.parametrize("isolate", [True, False])
def test_a_plugins_attributes_survive(database, isolate):
    use = [{"strategy": PLUGIN, "isolate": isolate}]
    original, restored = played(database, use=use), Run(database, use=use)
    assert restored.play(100, 105) == original.play(100, 105)
    before, after = (pickle.loads(run.pipeline.members[0].state()["pickle"]) for run in (original, restored))
    assert after["tally"].calls == before["tally"].calls >= 35


@pytest.mark.parametrize("use", [["ar"], [{"strategy": "ar", "isolate": True}]])
def test_a_pickle_is_loaded_only_for_a_configured_plugin(database, tmp_path, use):
    planted = np.frombuffer(f"cos\nmkdir\n(V{tmp_path / 'ran'}\ntR.".encode(), np.uint8)

    def plant(models):
        for member in models["members"].values():
            member.update(pickle=planted, pickled_fit=planted)

    played(database, use=[*use, {"strategy": PLUGIN, "isolate": False}])
    edit_models(database, plant)
    Run(database, use=use).play(100, 102)
    assert not (tmp_path / "ran").exists()
    Run(database, use=[{"strategy": PLUGIN, "isolate": False}])
    assert (tmp_path / "ran").exists()


def first_member(models):
    return next(iter(models["members"].values()))["arrays"]


@pytest.mark.parametrize(
    "edit",
    [
        lambda models: models["combiner"].update(pending_spans=np.zeros((2, 8, 2))),
        lambda models: models["combiner"].update(regrets=np.zeros((2, 1), np.int64)),
        lambda models: models["combiner"].update(pending_members=models["combiner"]["pending_members"][:2]),
        lambda models: models.update(steps=[[-3], [2]]),
        lambda models: first_member(models).update(order=99),
        lambda models: first_member(models).update(sums=np.zeros((2, 2, 2))),
        lambda models: first_member(models).update(error_records=first_member(models)["error_records"][:, ::-1]),
    ],
)
def test_misshapen_models_are_refused_and_learned_again_from_the_stored_history(database, edit):
    played(database, use=["ar"])
    edit_models(database, edit)
    restored = Run(database, use=["ar"])
    assert restored.events.faults == {"checkpoint_damaged": 1}
    assert restored.pipeline.series.values.tolist() == VALUES[:99].tolist()
    assert np.isfinite(restored.play(100, 102)).all()


def test_a_damaged_history_is_reported(database):
    run = played(database, use=["kde"])
    database.connection.execute("UPDATE stream_histories SET state = substr(state, 1, 500)")
    run.pipeline.reset()
    assert not run.checkpoints.resume(run.pipeline)
    assert run.events.faults == {"checkpoint_damaged": 1}


def test_the_key_of_a_members_state_does_not_depend_on_how_its_options_are_written(database):
    spellings = [{"lags": "1-3"}, {"memory": 400, "lags": [3, 1, 2]}, {"lags": "1-4"}]
    keys = [Run(database, use=[{"strategy": "ar", "options": each}]).pipeline.members[0].key for each in spellings]
    assert keys[0] == keys[1] != keys[2]
