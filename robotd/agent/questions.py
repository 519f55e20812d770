"""Questions: general value functions (Sutton et al. 2011), as settings and as arrays."""

from collections.abc import Sequence
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from robotd.errors import SettingsError
from robotd.learn.arrays import Floats, Indices, Singles, constant
from robotd.learn.jit import inner
from robotd.learn.spec import Spec
from robotd.settings import Settings, suggest

BUMP_GAMMA = 0.9
MAX_QUESTIONS = 50_000
# An estimate has diverged once it is this many times the largest that a true return could be.
DIVERGED = 20.0

_Horizon = Annotated[float, Field(gt=0, le=600)]


class _Asking(Settings):
    until: str | None = None  # a signal that ends the return whenever it is not zero
    action: str | None = None  # "if I kept doing this"; by default, whatever the robot does


class QuestionSettings(_Asking):
    name: str = Field(pattern=r"^[\w@.+-]{1,48}$")
    cumulant: str
    horizon_s: _Horizon


class SetSettings(_Asking):
    """A question for each cumulant at each horizon. By default the cumulants are all signals."""

    cumulants: list[str] | None = Field(None, min_length=1, max_length=1000)
    horizons_s: list[_Horizon] = Field(min_length=1, max_length=MAX_QUESTIONS)


class Question(NamedTuple):
    name: str
    cumulant: str
    gamma: float
    until: str | None
    action: str | None

    @property
    def meaning(self) -> tuple[str, float, str | None, str | None]:
        """All but its name."""
        return self.cumulant, self.gamma, self.until, self.action


BUMPS = tuple(
    Question(name, name, BUMP_GAMMA, "bump_any", "forward")
    for name in ("bump_left", "bump_right", "bump_both", "bump_any")
)
LEFT_SOON, RIGHT_SOON, BOTH_SOON, ANY_SOON = range(4)


def named_questions(asked: Sequence[QuestionSettings], spec: Spec) -> list[Question]:
    """The bump questions, the others that have a target action, then the rest."""
    questions = list(BUMPS)
    for q in sorted(asked, key=lambda q: q.action is None):
        if any(q.name == other.name for other in questions):
            raise SettingsError(f"two questions are named {q.name}. Rename one.")
        questions.append(Question(q.name, q.cumulant, _gamma(q.horizon_s, spec), q.until, q.action))
    return questions


def generated_questions(sets: Sequence[SetSettings], spec: Spec) -> list[Question]:
    count = sum(len(s.cumulants or spec.signals) * len(s.horizons_s) for s in sets)
    if count > MAX_QUESTIONS:
        raise SettingsError(f"{count:,} questions are over the limit of {MAX_QUESTIONS:,}.")
    questions = []
    for s in sets:
        suffix = f" if {s.action}" if s.action else ""
        suffix += f" until {s.until}" if s.until else ""
        for cumulant in s.cumulants or spec.signal_names:
            for horizon_s in s.horizons_s:
                name = f"{cumulant}@{horizon_s:g}s{suffix}"
                questions.append(
                    Question(name, cumulant, _gamma(horizon_s, spec), s.until, s.action)
                )
    return questions


def _gamma(horizon_s: float, spec: Spec) -> float:
    return max(1 - spec.tick_s / horizon_s, 0.0)


CUMULANT, _UNTIL, _ACTION = range(3)  # the columns of `Questions.parts`


class Questions(NamedTuple):
    parts: Indices  # [question, (cumulant, termination, target action)], -1 for none
    largest_gammas: Singles
    cumulants: Singles  # these three describe the last transition
    gammas: Singles
    ratios: Singles


def new_questions(questions: Sequence[Question], inputs: Sequence[str], spec: Spec) -> Questions:
    def find(question: Question, name: str | None, known: Sequence[str]) -> int:
        if name is not None and name not in known:
            hint = suggest(name, known)
            raise SettingsError(f"question {question.name}: there is no {name!r}. {hint}")
        return -1 if name is None else known.index(name)

    parts = [
        (find(q, q.cumulant, inputs), find(q, q.until, inputs), find(q, q.action, spec.actions))
        for q in questions
    ]
    return Questions(
        constant(parts, np.int32),
        constant([q.gamma for q in questions], np.float32),
        *(np.zeros(len(questions), np.float32) for _ in range(3)),
    )


@inner
def observe(questions: Questions, inputs: Floats, applied: int, cut: bool) -> None:
    """Fill each question's cumulant, γ and importance ratio, for the transition just made."""
    parts = questions.parts
    for q in range(len(parts)):
        until, action = parts[q, _UNTIL], parts[q, _ACTION]
        ended = until >= 0 and inputs[until] != 0
        questions.cumulants[q] = inputs[parts[q, CUMULANT]]
        questions.gammas[q] = 0.0 if ended else questions.largest_gammas[q]
        questions.ratios[q] = not cut and (action < 0 or action == applied)


@inner
def observe_rolling(questions: Questions, pace: float) -> None:
    """After `observe`: the robot rolled straight, at `pace` times the speed of `forward`.

    How soon a bump comes depends only on the distance to it, so the bump questions take the tick
    for `pace` ticks of `forward`.
    """
    for q in range(ANY_SOON + 1):
        questions.gammas[q], questions.ratios[q] = questions.gammas[q] ** pace, 1.0
