"""Adds the starter workspace, as pyproject.toml lists it, to the wheel and to the sdist."""

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class StarterHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict) -> None:
        # The sdist keeps the repository's layout, so that a wheel can be built from it.
        folder = "synthgate/_starter/" if self.target_name == "wheel" else ""
        for name in self.config["starter"]:
            build_data["force_include"][name] = folder + name
