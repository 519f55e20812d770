"""Which column of a table is which."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from robotd.errors import UserError, listed
from robotd.settings import suggest
from robotd_sim.tables import matching
from robotd_tools.report.outside.cells import is_numeric
from robotd_tools.report.outside.design import is_outcome
from robotd_tools.report.study import grouped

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
_SURE_WORLDS = ("world", "task", "env", "environment")  # unlike `level`, which a run may reach
_SCORES = ("score", "auc", "return", "reward")
_SCORE_WORDS = {*_SCORES, "scores", "returns", "rewards", "rew", "ret"}
_TESTED = {"eval", "evaluation", "test"}
_QUALIFIERS = {
    *_TESTED,
    *("mean", "avg", "average", "total", "sum", "cumulative", "final", "normalized", "normalised"),
    *("ep", "episode", "episodic", "train", "training", "rollout", "charts"),
}
_LESSER_SCORES = ("value", "success_rate", "accuracy", "performance")
_PLAN_P = 0.05  # levels in an order less likely than this were planned, and are worlds
_FEWEST_RUNS = 3  # of each value, in a sweep that was designed
_MISSING_RUNS = 0.2  # of the numbers from an agent's first run to its last
_ID_DIGITS = 6  # a number this long is a time or a seed, and no setting
SAMPLED = 1000  # cells or names, from which a column's role is judged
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
    def of(cls, name: str) -> RunName:
        stamp = _TIME_STAMP.search(name.replace("_", " "))
        bare = (name[: stamp.start()] + name[stamp.end() :]).strip(_SEPARATORS) if stamp else name
        if found := _SEED.search(bare) or _LAST_NUMBER.search(bare):
            stem = bare[: found.start()].rstrip(_SEPARATORS) + bare[found.end() :]
            return cls(stem.strip(_SEPARATORS), found[2], found[1].lower())
        return cls(bare, stamp[0] if stamp else "")


def numbers_are_runs(names: Iterable[RunName]) -> bool:
    """Whether their numbers count runs, as in ppo_1 and ppo_2, unlike dqn_64 and dqn_256."""
    bare = (name for name in names if not name.word and 0 < len(name.number) < _ID_DIGITS)
    counts = ({int(n.number) for n in each} for each in grouped(bare, lambda n: n.stem).values())
    return all(len(each) >= (1 - _MISSING_RUNS) * (max(each) - min(each) + 1) for each in counts)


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


def find(name: str, names: Sequence[str]) -> str:
    if not (found := matching(name, names)):
        raise UserError(f"there is no column {name!r}. {suggest(name, names, 20)}")
    return found[0]


def likely_scores(names: Iterable[str], curves: bool = False) -> list[str]:
    """Of names of columns or of metrics. If there are several, none is clearly the score.

    In a table of `curves`, a plain `reward` beside `eval_reward` is that of training.
    """
    spelled = {name: words(name) for name in names}
    found = [
        name
        for name, each in spelled.items()
        if _SCORE_WORDS & {*each} and {*each} <= _SCORE_WORDS | _QUALIFIERS
    ]
    tested = [name for name in found if _TESTED & {*spelled[name]}]
    for usual in _SCORES[:1] if curves and tested else _SCORES:
        if plain := [name for name, each in spelled.items() if each == [usual]]:
            return plain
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
        parsed = [RunName.of(each) for each in frame[name].unique()[:SAMPLED]]
        numbered = all(each.number for each in parsed)
        of_runs = (numbered or frame[name].is_unique) and bool(
            roles.agent or numbers_are_runs(parsed)
        )
        if of_runs and not (roles.run or choices.run):
            roles.run = [name]
        elif not roles.agent:
            roles.agent = [name]
    if not choices.step and choices.run != ROW:
        run = roles.agent + roles.world + roles.setting + roles.run
        counts = (name for name in candidates("step") if _counts_up(frame[name]))
        roles.step = [name for name in counts if varies_within(frame, name, run)][:1]
    roles.setting += [name for name in candidates("setting") if _is_swept(frame, name, roles)]
    if roles.step and roles.score and not choices.measure:
        numeric = (name for name in roles.unused(names) if is_numeric(frame[name]))
        roles.score = likely_scores([*roles.score, *numeric], curves=True)
    if not choices.world:
        roles.world = [name for name in roles.world if not _was_reached(frame, name, roles)]
    for name in {*names} - {*roles.unused(names)}:
        if f"{name} (2)" in names:
            raise UserError(f"two columns are named {name!r}. Rename one.")
    return roles


def _was_reached(frame: Any, name: str, roles: Roles) -> bool:
    """Whether a number with a world's name, such as `level`, tells how each run went."""
    cell = [each for each in roles.agent + roles.world + roles.setting if each != name]
    if name.casefold() in _SURE_WORLDS or not (roles.run and cell and is_numeric(frame[name])):
        return False
    runs = frame.drop_duplicates([*cell, *roles.run, name])
    return varies_within(runs, name, cell) and is_outcome(
        runs[name], runs.groupby(cell).ngroup(), runs[roles.run[0]], _PLAN_P
    )


def _counts_up(column: Any) -> bool:
    """Whether it could count steps: it holds numbers, and none is negative."""
    return is_numeric(column) and not column.head(SAMPLED).astype(str).str.match(r"-\d").any()


def _is_swept(frame: Any, name: str, roles: Roles) -> bool:
    """Whether a setting's values separate an agent's runs: no schedule, and no random search."""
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
