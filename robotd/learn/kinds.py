"""The library's agents and predictors, by the kind that a settings file names."""

AGENTS = {
    "random": "robotd.learn.control.bandit:GreedySettings",
    "greedy": "robotd.learn.control.bandit:GreedySettings",
    "epsilon-greedy": "robotd.learn.control.bandit:EpsilonGreedySettings",
    "optimistic": "robotd.learn.control.bandit:OptimisticSettings",
    "ucb": "robotd.learn.control.bandit:UcbSettings",
    "gradient-bandit": "robotd.learn.control.bandit:GradientBanditSettings",
    "sarsa": "robotd.learn.control.traces:TraceSettings",
    "expected-sarsa": "robotd.learn.control.traces:TraceSettings",
    "q-learning": "robotd.learn.control.traces:TraceSettings",
    "n-step-sarsa": "robotd.learn.control.n_step:NStepSettings",
    "replay-q": "robotd.learn.control.replay_q:ReplayQSettings",
    "td": "robotd.learn.predict.agent:PredictingSettings",
    "gtd": "robotd.learn.predict.agent:PredictingSettings",
    "tdrc": "robotd.learn.predict.agent:PredictingSettings",
    "linear-q": "robotd.learn.control.qrc:LinearQSettings",
    "qrc": "robotd.learn.control.qrc:QrcSettings",
    "network-q-learning": "robotd.learn.control.network:NetworkSettings",
    "network-expected-sarsa": "robotd.learn.control.network:NetworkSettings",
    "network-mellowmax": "robotd.learn.control.network:MellowmaxSettings",
    "actor-critic": "robotd.learn.control.actor_critic_agent:ActorCriticSettings",
}


PREDICTORS = dict.fromkeys(("td", "gtd", "tdrc"), "robotd.learn.predict.settings:PredictorSettings")


def library_kinds(kind: object) -> dict[str, str]:
    """The table to look an agent's `kind` up in. A user's own is an import path."""
    return {str(kind): "robotd.learn.control.own:OwnAgentSettings"} if ":" in str(kind) else AGENTS


def predictor_kinds(kind: object) -> dict[str, str]:
    own = "robotd.learn.predict.own:OwnPredictorSettings"
    return {str(kind): own} if ":" in str(kind) else PREDICTORS
