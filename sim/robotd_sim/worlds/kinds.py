"""The worlds that a settings file can name."""

from collections.abc import Mapping
from typing import Any, cast

from robotd.settings import check_kind
from robotd_sim.worlds.world import WorldSettings

WORLDS = {
    "arena": "robotd_sim.worlds.arena:ArenaSettings",
}


def world_settings(table: Mapping[str, Any], where: str = "world") -> WorldSettings:
    return cast(WorldSettings, check_kind(WORLDS, table, where))
