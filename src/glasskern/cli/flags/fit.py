"""The flags of `fit`, and what they make of a table: its target, its features and an estimator."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from glasskern.cli.flags.model import (
    new_estimator,
    offer_named,
    parse_settings,
    parse_shapes,
    with_column,
    with_names,
)
from glasskern.cli.flags.target import TargetFlags
from glasskern.cli.inputs.lifetime_target import choose_lifetimes
from glasskern.cli.inputs.ordered_target import choose_ordered
from glasskern.cli.inputs.target import Target, choose_target
from glasskern.cli.messages import note
from glasskern.tables.files.table_file import TableFile


@dataclass(frozen=True, kw_only=True)
class FitFlags:
    """A fit in memory and one on Dask read them alike. `arguments` are the estimator's."""

    asked: TargetFlags
    model: str = "additive"
    drop: Sequence[str] = ()
    shapes: Sequence[str] = ()
    weight: str | None = None
    groups: str | None = None
    time: str | None = None
    settings: Sequence[str] = ()
    test: Path | None = None
    out: Path
    report: Path | None = None

    def check(self) -> None:
        """Refuse what is wrong whatever the file holds, before the long read."""
        offer_named(self.model)
        self.asked.check(self.model, parse_settings(self.settings), self.time)

    def arguments(self, file: TableFile) -> dict[str, Any]:
        """Those that `--set`, `--groups` and `--time` give."""
        arguments = with_names(parse_settings(self.settings), file)
        arguments = with_column(arguments, "groups", self.groups, self.model, file)
        return with_column(arguments, "time", self.time, self.model, file)

    def target(self, file: TableFile, arguments: Mapping[str, Any]) -> Target | None:
        """None for a model that has no target."""
        asked, model = self.asked, self.model
        name, tasks = asked.target, offer_named(model).estimators
        if "no target" in tasks:
            if name is not None or asked.positive is not None:
                raise ValueError(f"--model {model} takes no --target or --positive.")
            return None
        if name is None:
            raise ValueError(f"Give --target, the column of {file.path} to predict.")
        if asked.event is not None:
            return choose_lifetimes(file, name, asked.event, asked.entry)
        if asked.is_ordered:
            return choose_ordered(file, name, asked.order)
        regress = "regression" in tasks and bool(arguments.keys() & {"family", "exposure"})
        target = choose_target(file, name, asked.positive, regress=regress)
        if target.task not in tasks:
            raise ValueError(
                f"--model {model} is for {' or '.join(tasks)}, but the target {name!r} calls for "
                f"{target.task}. --model additive does both."
            )
        if len(target.classes) > 2 and model != "additive":
            raise ValueError(
                f"--model {model} takes two classes, but the target {name!r} has "
                f"{len(target.classes):,}. --model additive takes more."
            )
        return target

    def estimator(
        self, file: TableFile, target: Target | None, arguments: Mapping[str, Any]
    ) -> Any:
        task = target.task if target else "no target"
        model = new_estimator(offer_named(self.model), task, arguments)
        if target:
            model.set_params(**target.arguments)
        if self.asked.proportional:
            model.set_params(proportional=True)
        if self.shapes:
            if "shapes" not in model.get_params():
                raise ValueError(
                    f"--model {self.model} takes no --shape. additive and quantiles do."
                )
            if "shapes" in arguments:
                raise ValueError("Give --shape or --set shapes, not both.")
            model.set_params(shapes=parse_shapes(self.shapes, file))
        return model

    def feature_names(
        self, file: TableFile, target: Target | None, arguments: Mapping[str, Any]
    ) -> list[str]:
        """The columns of X: all but the target's, the weight, row names and those dropped."""
        dropped = {file.find(name, "--drop") for name in self.drop}
        targets = {column.name: role for role, column in target.roles.items()} if target else {}
        for name, role in targets.items():
            if name in dropped:
                raise ValueError(f"--drop names the {role}, {name!r}.")
            if name in (arguments.get("exposure"), arguments.get("offset")) and len(targets) > 1:
                raise ValueError(
                    f"--set names the {role}, {name!r}, which is never a model's column."
                )
        if file.has_row_names:
            dropped.add(file.cells.columns[0])
        if self.weight is not None:
            weight = file.find(self.weight, "--weight")
            if weight in targets:
                raise ValueError(f"--weight names the {targets[weight]}, {weight!r}.")
            if weight not in (arguments.get("exposure"), arguments.get("offset")):
                dropped.add(weight)
        names = [name for name in file.cells.columns if name not in targets and name not in dropped]
        groups = arguments.get("groups")
        if isinstance(groups, str) and groups in {*targets, *dropped}:
            raise ValueError(
                f"The groups, {groups!r}, cannot also be the target, the weight or a dropped "
                "column."
            )
        time = arguments.get("time")
        if isinstance(time, str) and time in {*targets, *dropped, str(groups)}:
            raise ValueError(
                f"The time, {time!r}, cannot also be the target, the weight, the groups or "
                "a dropped column."
            )
        if "Unnamed: 0" in names:
            note(
                "Warning: The first column has no name. If it numbers the rows, "
                "--drop 'Unnamed: 0'."
            )
        return names
