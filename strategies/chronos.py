"""Amazon's pretrained Chronos models."""

from collections.abc import Sequence
from functools import cache
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from strategies.classical import calmed
from strategies.contract import Series, Strategy, StrategyOptions
from strategies.distribution import Distribution
from strategies.learner import probit_interpolator

MAX_STEP = 1024
"""The longest path that Chronos-2 was trained for. Further ahead it abstains."""


class Chronos(Strategy):
    """Chronos-2 or Chronos-Bolt, in batches, for those with CPU to spare. It downloads the model once."""

    slow = True
    needs: ClassVar = {"chronos": "chronos"}

    class Options(StrategyOptions):
        """The options of `chronos`."""

        model: str = Field("amazon/chronos-2", description="Its name on Hugging Face, or a folder.")
        context: int = Field(500, ge=8, le=2048, description="The newest points that it reads.")
        precision: Literal["float32", "bfloat16"] = Field(
            "float32", description="bfloat16 is quicker on processors that have it, and far slower on the rest."
        )

    @classmethod
    def prepare(cls, options: Any) -> None:
        _pipeline(options.model, options.precision)

    def forecast(self, series: Series, steps: Sequence[int]) -> Sequence[Distribution | None]:
        return self.forecast_many([(self, series, steps)])[0]

    @classmethod
    def forecast_many(
        cls, requests: Sequence[tuple[Strategy, Series, Sequence[int]]]
    ) -> list[list[Distribution | None]]:
        import torch

        options = requests[0][0].options
        pipeline = _pipeline(options.model, options.precision)
        # The model works in single precision at best, so it is given changes from the last value, near 1 in size.
        pasts = [calmed(series.values[-options.context :]) - series.values[-1] for _, series, _ in requests]
        units = [np.abs(past).max() for past in pasts]
        contexts = [
            torch.tensor(past / (unit or 1), dtype=torch.float32) for past, unit in zip(pasts, units, strict=True)
        ]
        length = max((step for _, _, steps in requests for step in steps if step <= MAX_STEP), default=1)
        interpolator = probit_interpolator(pipeline.quantiles)
        forecasts = []
        for (_, series, steps), unit, output in zip(requests, units, pipeline.predict(contexts, length), strict=True):
            known = np.sort(output.float().numpy().reshape(-1, length).astype(float), axis=0)
            moves = np.sort(interpolator @ known[:, np.minimum(steps, length) - 1], axis=0).T
            forecasts.append(
                [
                    Distribution(series.values[-1] + unit * own) if step <= length else None
                    for step, own in zip(steps, moves, strict=True)
                ]
            )
        return forecasts


@cache
def _pipeline(model: str, precision: str) -> Any:
    import torch
    from chronos import BaseChronosPipeline
    from transformers.utils.logging import disable_progress_bar

    disable_progress_bar()  # it would end up in the log
    torch.set_num_threads(1)
    pipeline = BaseChronosPipeline.from_pretrained(model, device_map="cpu", dtype=getattr(torch, precision))
    if not hasattr(pipeline, "quantiles"):
        raise ValueError(f"{model} gives no quantiles; choose a Chronos-2 or Chronos-Bolt model")
    return pipeline
