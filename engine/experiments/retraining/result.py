"""The base of the runs that are made from a screen."""

from typing import Any, Self

from orderwood.experiments.core.run import Run


class Retrained(Run):
    """A run that trained again on the data of a screen."""

    @classmethod
    def latest(cls, screen: Run) -> Self | None:
        """The last finished run of this kind that was made from `screen`."""
        rows = screen.query(
            "SELECT max(run_id) FROM runs WHERE parent_id = $1 AND kind = $2 AND status = 'done'", cls.kind
        )
        number = rows[0][0].as_py()
        return None if number is None else cls(screen.store, number)

    @property
    def screen_id(self) -> int:
        return int(self.record["parent_id"])

    @property
    def after_screen(self) -> str:
        """`command`, as it is given in any store just after the screen's."""
        return self.command.replace(f" {self.screen_id}", " last", 1)

    def _arguments(self, settings: dict[str, Any]) -> tuple[list[str], list[str]]:
        if (source := self.record["source"]) is None or source != Run(self.store, self.screen_id).record["source"]:
            settings["data"] = source or "DATA"
        return [str(self.screen_id)], settings.pop("classes", [])
