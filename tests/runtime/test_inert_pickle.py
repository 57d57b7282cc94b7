import collections
import datetime
import fractions
import pickle
import types
import zoneinfo

import numpy as np

from crawler.runtime.inert_pickle import dump_inert, load_inert
from strategies import Distribution


def test_a_part_of_a_pickle_is_written_out_whole():
    plain = [
        collections.deque([1, 2], 5),
        collections.defaultdict(list, a=[1]),
        collections.OrderedDict(b={3}),
        datetime.datetime(2020, 1, 1, tzinfo=zoneinfo.ZoneInfo("Europe/Paris")),
        fractions.Fraction(1, 3),
        np.float32(2),
        types.SimpleNamespace(kind=Distribution),
    ]
    array, cycle = np.arange(6.0).reshape(2, 3), types.SimpleNamespace()
    cycle.itself = cycle
    part = [plain, array, array[:, ::2], np.random.default_rng(1), Distribution.point(4), cycle]
    copy = pickle.loads(dump_inert(load_inert(pickle.dumps({"other": np.ones(1), "part": part}, 5))["part"]))
    assert copy[0] == plain
    assert (copy[1].tolist(), copy[1].flags.writeable, copy[2].tolist()) == (array.tolist(), True, [[0, 2], [3, 5]])
    assert copy[3].random() == np.random.default_rng(1).random()
    assert copy[4].atoms() == {4: 1}
    assert copy[5].itself is copy[5]
