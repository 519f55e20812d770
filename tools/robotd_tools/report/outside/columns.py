"""Which column of a table is which."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from robotd.errors import UserError
from robotd.settings import suggest
from robotd_tools.report.outside.cells import is_numeric
from robotd_tools.report.words import listed

ROW = "row"  # in --run or --step, a row's place, for a table that has no such column
# The usual names of each, the likeliest first.
NAMES = {
    "agent": "agent algorithm method algo alg agent_name algorithm_name algo_name method_name "
    "model model_name policy learner approach variant",
    "run": "run seed run_id run_idx run_name run_number trial trial_id random_seed rng_seed "
    "rep repeat repetition replicate fold",
    "seed": "seed world_seed random_seed rng_seed",
    "world": "world task env environment env_id env_name environment_name task_name task_id "
    "gym_id game game_name domain domain_name level map map_name scenario problem dataset",
    "setting": "lr learning_rate step_size stepsize",
    "step": "step steps env_step env_steps environment_steps global_step timestep timesteps "
    "time_step time_steps total_timesteps timesteps_total total_steps num_steps frame frames "
    "true_step total_env_interacts iteration iter training_iteration epoch update episode episodes",
    "name": "name exp_name experiment experiment_name exp label group",  # of an agent, or a run
    "metric": "metric metric_name tag measure key",
}
_SCORES = ("score", "auc", "return", "reward")
_SCORE_WORDS = {*_SCORES, "scores", "returns", "rewards", "rew", "ret"}
_TESTED = {"eval", "evaluation", "test"}
_QUALIFIERS = {
    *_TESTED,
    *("mean", "avg", "average", "total", "sum", "cumulative", "final", "normalized", "normalised"),
    *("ep", "episode", "episodic", "train", "training", "rollout", "charts"),
}
_LESSER_SCORES = ("value", "success_rate", "accuracy", "performance")
_FEWEST_RUNS = 3  # of each value, in a sweep that was designed
_SEPARATORS = "-_=./ "
_SEED = re.compile(r"(?<![a-z])(seed|run|trial|rep|s)[-_= ]?(\d+)(?![a-z\d]|\.\d)", re.IGNORECASE)
_LAST_NUMBER = re.compile(r"(?:^|(?<!\de)[-_ ])()(\d+)$")
_TIME_STAMP = re.compile(r"20\d\d-?[01]\d-?[0-3]\d[-_T ]?\d\d[-_:.]?\d\d([-_:.]?\d\d)?|\b1\d{9}\b")


@dataclass
class Choices:
    """The command's options for tables."""

    agent: Sequence[str] = ()
    world: Sequence[str] = ()
    setting: Sequence[str] = ()
    run: str | None = None
    step: str | None = None
    measure: str | None = None
    pool: Sequence[str] = ()
    only: Sequence[str] = ()
    wide: str | None = None
    decimal: str | None = None
    paired: bool = False

    def columns(self) -> list[str]:
        single = filter(None, [self.run, self.step])
        return [*self.agent, *self.world, *self.setting, *single, *self.pool]


@dataclass
class Roles:
    """The names of the columns that have each role."""

    agent: list[str] = field(default_factory=list)
    world: list[str] = field(default_factory=list)
    setting: list[str] = field(default_factory=list)
    run: list[str] = field(default_factory=list)
    seed: list[str] = field(default_factory=list)
    step: list[str] = field(default_factory=list)
    score: list[str] = field(default_factory=list)
    pool: list[str] = field(default_factory=list)

    def unused(self, names: Iterable[str]) -> list[str]:
        used = {name for each in vars(self).values() for name in each}
        return [name for name in names if name not in used]


class RunName(NamedTuple):
    """A name such as ppo_seed3, taken apart."""

    stem: str
    number: str = ""
    word: str = ""  # before the number, such as "seed"

    @classmethod
    def of(cls, name: str) -> "RunName":
        stamp = _TIME_STAMP.search(name.replace("_", " "))
        bare = (name[: stamp.start()] + name[stamp.end() :]).strip(_SEPARATORS) if stamp else name
        if found := _SEED.search(bare) or _LAST_NUMBER.search(bare):
            stem = bare[: found.start()].rstrip(_SEPARATORS) + bare[found.end() :]
            return cls(stem.strip(_SEPARATORS), found[2], found[1].lower())
        return cls(bare, stamp[0] if stamp else "")


def words(name: str) -> list[str]:
    """Of a name in any style, without a unit in brackets."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", re.sub(r"[(\[].*", "", name))
    return re.findall(r"[^\W_]+", spaced.casefold())


def known_as(role: str, names: Iterable[str]) -> list[str]:
    """The columns with a usual name for `role`, perhaps after a prefix such as `config.`."""
    usual = NAMES[role].replace("_", "").split()
    ranks = {}
    for name in names:
        whole, last = ("".join(words(each)) for each in (name, re.split("[./]", name)[-1]))
        if whole in usual or last in usual:
            ranks[name] = whole not in usual, usual.index(whole if whole in usual else last)
    return sorted(ranks, key=ranks.__getitem__)


def matching(name: str, names: Sequence[str]) -> list[str]:
    wanted = name.strip()
    return [n for n in names if n == wanted] or [
        n for n in names if n.casefold() == wanted.casefold()
    ]


def find(name: str, names: Sequence[str]) -> str:
    if not (found := matching(name, names)):
        raise UserError(f"there is no column {name!r}. {suggest(name, names, 20)}")
    return found[0]


def likely_scores(names: Iterable[str]) -> list[str]:
    """Of names of columns or of metrics. If there are several, none is clearly the score."""
    spelled = {name: words(name) for name in names}
    for usual in _SCORES:
        if found := [name for name, each in spelled.items() if each == [usual]]:
            return found
    found = [
        name
        for name, each in spelled.items()
        if _SCORE_WORDS & {*each} and {*each} <= _SCORE_WORDS | _QUALIFIERS
    ]
    tested = [name for name in found if _TESTED & {*spelled[name]}]
    lesser = ([n for n, each in spelled.items() if "_".join(each) == s] for s in _LESSER_SCORES)
    return tested or found or next(filter(None, lesser), [])


def find_roles(frame: Any, choices: Choices) -> Roles:
    """What the options name, and then what the columns' own names show."""
    names, roles = list(frame), Roles()
    for role in ("agent", "world", "setting", "pool", "run", "step"):
        asked = getattr(choices, role) or []
        asked = [asked] if isinstance(asked, str) else asked
        setattr(roles, role, [find(name, names) for name in asked if name != ROW or ROW in names])
    roles.score = matching(choices.measure, names) if choices.measure else []
    if not choices.measure or known_as("metric", names):
        unused = roles.unused(names)
        numeric = (name for name in unused if is_numeric(frame[name]))
        roles.score = roles.score or likely_scores(numeric) or likely_scores(unused)

    def candidates(role: str) -> list[str]:
        return known_as(role, roles.unused(names))

    roles.agent = roles.agent or candidates("agent")[:1]
    if not choices.world:
        for name in candidates("world"):
            if not roles.world or varies_within(frame, name, roles.world):
                roles.world.append(name)
    roles.run = roles.run if choices.run else candidates("run")[:1]
    roles.seed = known_as("seed", [*roles.run, *roles.unused(names)])[:1]
    for name in candidates("name"):
        numbered = all(RunName.of(each).number for each in frame[name].unique()[:1000])
        if not (roles.run or choices.run) and (numbered or frame[name].is_unique):
            roles.run = [name]
        elif not roles.agent:
            roles.agent = [name]
    if not choices.step and choices.run != ROW:
        run = roles.agent + roles.world + roles.setting + roles.run
        counts = (name for name in candidates("step") if _counts_up(frame[name]))
        roles.step = [name for name in counts if varies_within(frame, name, run)][:1]
    roles.setting += [name for name in candidates("setting") if _is_swept(frame, name, roles)]
    for name in {*names} - {*roles.unused(names)}:
        if f"{name} (2)" in names:
            raise UserError(f"two columns are named {name!r}. Rename one.")
    return roles


def _counts_up(column: Any) -> bool:
    return is_numeric(column) and not column.head(1000).astype(str).str.match(r"-\d").any()


def _is_swept(frame: Any, name: str, roles: Roles) -> bool:
    """Whether a setting's values part an agent's runs: no schedule, and no random search."""
    cell = roles.agent + roles.world
    if not (roles.run and varies_within(frame, name, cell)):
        return False
    if varies_within(frame, name, cell + roles.run):
        return varies_within(frame, name, cell + roles.run + roles.step)
    return bool(frame.groupby([*cell, name])[roles.run[0]].nunique().min() >= _FEWEST_RUNS)


def run_columns(names: Iterable[str]) -> list[str]:
    """Those named as runs are, such as seed_1 and seed_2, if there are several."""
    found = [name for name in names if RunName.of(name).word]
    return found if found[1:] else []


def varies_within(frame: Any, name: str, groups: list[str]) -> bool:
    if not groups:
        return bool(frame[name].nunique() > 1)
    return bool(frame.groupby(groups, sort=False)[name].nunique().max() > 1)


def no_score(names: Sequence[str], likely: Sequence[str]) -> UserError:
    if likely:
        return UserError(f"the score may be {listed(likely)}. Name one with --measure.")
    return UserError(
        f"there is no column score, only {listed(names)}.\nName the score with --measure. If each "
        "column of numbers is an agent, a run or a world, say which with --wide."
    )
