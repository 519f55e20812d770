"""The worlds that a settings file can name."""

from collections.abc import Mapping
from typing import Any, cast

from robotd.settings import check_kind
from robotd_sim.worlds.world import WorldSettings

WORLDS = {
    "arena": "robotd_sim.worlds.arena:ArenaSettings",
    "bandit": "robotd_sim.worlds.bandit:BanditSettings",
    "mountain-car": "robotd_sim.worlds.mountain_car:MountainCarSettings",
    "puddle-world": "robotd_sim.worlds.puddle:PuddleSettings",
    "cliff-walking": "robotd_sim.worlds.cliff_walking:CliffWalkingSettings",
    "tracking": "robotd_sim.worlds.tracking:TrackingSettings",
    "baird": "robotd_sim.worlds.baird:BairdSettings",
    "table": "robotd_sim.worlds.table:TableSettings",
    "gym": "robotd_sim.worlds.gym:GymSettings",
}


def world_kinds(kind: object) -> dict[str, str]:
    """The table to look `kind` up in. A user's own is an import path, and Gymnasium's `gym:ID`."""
    if str(kind).startswith("gym:"):
        return {str(kind): "robotd_sim.worlds.gym:GymSettings"}
    return {str(kind): "robotd_sim.worlds.own:OwnWorldSettings"} if ":" in str(kind) else WORLDS


def world_settings(table: Mapping[str, Any], where: str = "world") -> WorldSettings:
    return cast(WorldSettings, check_kind(world_kinds(table.get("kind")), table, where))
