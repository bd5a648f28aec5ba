"""From a draft to a plan: asking workers for each description that planning needs, in order."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from bench.contracts import InputError
from bench.execute.catalog import Catalog
from bench.plan.blocks import B, Located, named_files
from bench.plan.cells import Plan, PlannedMetric
from bench.plan.datasets import Dataset, asked_for, smallest_first
from bench.plan.draft import Draft, select, settle_limits
from bench.plan.entrants import Entrant, entrants_of, environment_of, with_pandas
from bench.plan.members import expanded
from bench.protocol import requests
from bench.protocol.descriptions import (
    DataDescription,
    MetricDescription,
    PluginDescription,
    Requirements,
    TableDescription,
)
from bench.protocol.outcomes import Failure
from bench.protocol.recipes import HOME, DataRecipe, Environment, Params, Plugin, Versions
from bench.scoring.metrics import OF_PREDICTIONS
from bench.suite.registry import Registry
from bench.suite.schema import DatasetBlock, RegressorBlock


@dataclass(frozen=True)
class Survey:
    catalog: Catalog
    describe_data: Callable[[DataRecipe], requests.Request[DataDescription]]
    """Makes the request that has a dataset read."""

    def plan(self, draft: Draft, only: Sequence[str] = ()) -> Plan:
        members = [member for source in draft.datasets for member in self._members(source)]
        draft, settings = replace(draft, datasets=members), draft.suite.settings
        selection = select(draft, only)
        metrics, notes = self._metrics(draft)
        # Datasets come first, so that no environment is built for a run that has no data.
        sweeps = [
            sweep
            for source in draft.datasets
            for sweep in self.sweeps(source, source.chosen_grid(selection.datasets))
        ]
        if all(isinstance(dataset.description, Failure) for sweep in sweeps for dataset in sweep):
            self.catalog.may_install = False
        plan = Plan(
            entrants=[
                entrant
                for source in draft.regressors
                if (grid := source.chosen_grid(selection.regressors))
                for entrant in self.entrants(source, grid)
            ],
            sweeps=sweeps,
            threads=list(dict.fromkeys(settings.limits.threads)),
            metrics=metrics,
            metrics_named=settings.metrics is not None,
            limits=settle_limits(settings.limits),
            measuring_code=self.catalog.home.measuring_code,
            fitting_code=self.catalog.home.fitting_code,
            floor=settings.floor,
            predictions_mb=settings.limits.predictions_mb,
            notes=notes,
        )
        if not len(plan):
            raise InputError("--only: none of these datasets is run with any of these regressors")
        return plan

    def entrants(
        self,
        source: Located[RegressorBlock],
        grid: Sequence[tuple[str, Params]],
        resolved: Versions = (),
    ) -> list[Entrant]:
        """`resolved` holds an environment of its own to the versions of an earlier run."""
        found = Requirements() if source.plugin.pickled else self._requirements(source)
        if isinstance(found, Failure):
            return entrants_of(source, grid, HOME, found)
        metric, packages = self._tune_metric(source)
        if (environment := environment_of(source, found)) != HOME:
            borrows = tuple(dict.fromkeys((*environment.borrows, *packages)))
            environment = replace(environment, resolved=resolved, borrows=borrows)
        if source.block.inputs == "frame":
            environment = with_pandas(environment)
        described, description = self._describe(source, environment)
        # Only its class can say that it takes frames, and only its environment can load that.
        if isinstance(description, PluginDescription) and description.inputs == "frame":
            environment = with_pandas(environment)
            described, description = self._describe(source, environment)
        return entrants_of(described, grid, environment, description, metric)

    def sweeps(
        self, source: Located[DatasetBlock], grid: Sequence[tuple[str, Params]]
    ) -> Iterator[list[Dataset]]:
        if not grid:
            return
        source, plugin = self._describe(source, HOME)
        for label, chosen in grid:
            yield smallest_first(self._dataset(d, plugin) for d in asked_for(source, label, chosen))

    def _describe(
        self, source: Located[B], environment: Environment
    ) -> tuple[Located[B], PluginDescription | Failure]:
        """Load the block's plugin in a worker, and check its parameters against it."""
        describe = requests.DescribePlugin(source.plugin)
        found = source.accept(self.catalog.describe(describe, environment), "use")
        if isinstance(found, Failure):
            return source, found
        source = source.described_as(found)
        if request := source.values_to_check():
            environment = replace(environment, resolved=found.resolved)
            source.refuse_bad_value(self.catalog.describe(request, environment))
        return source, found

    def _tune_metric(self, source: Located[RegressorBlock]) -> tuple[Plugin | None, Sequence[str]]:
        """With the packages of its source, which an entrant's own environment must borrow."""
        if (use := source.block.tune_metric) is None:
            return None, ()
        try:
            plugin = Registry().find("metric", use, source.suite.base)
        except InputError as error:
            raise source.error(error, "tune_metric") from None
        if isinstance(found := self.catalog.describe(requests.DescribeMetric(plugin)), Failure):
            raise source.error(found.reason, "tune_metric")
        if others := set(found.info["needs"]) - OF_PREDICTIONS:
            problem = f"{plugin.name} needs {min(others)}, and tuning has only the predictions"
            raise source.error(problem, "tune_metric")
        packages = self.catalog.describe(requests.FindRequirements(plugin))
        return replace(plugin, code=found.code), getattr(packages, "own_packages", ())

    def _requirements(self, source: Located[RegressorBlock]) -> Requirements | Failure:
        return self.catalog.describe(requests.FindRequirements(source.plugin))

    def _members(self, source: Located[DatasetBlock]) -> list[Located[DatasetBlock]]:
        found = self.catalog.describe(requests.DescribePlugin(source.plugin))
        if isinstance(found, Failure) or not found.has_members:
            return [source]
        request = requests.ListMembers(source.described_as(found).plugin, source.block.params)
        if isinstance(members := self.catalog.describe(request), Failure):
            raise source.error(members.reason, "params")
        return expanded(source, members.params)

    def _dataset(self, dataset: Dataset, plugin: PluginDescription | Failure) -> Dataset:
        if isinstance(plugin, Failure):
            return replace(dataset, description=plugin)
        source, recipe = dataset.source, dataset.recipe_to_describe(plugin)
        files = named_files(recipe.params, source.suite.base)
        request = self.describe_data(recipe)
        if isinstance(found := source.accept(self.catalog.describe(request, HOME, files)), Failure):
            return replace(dataset, description=found)
        dataset = dataset.described_as(found, plugin)
        if not isinstance(found, TableDescription):
            return dataset
        sizes = source.accept(self.catalog.describe(dataset.splits_to_try()), "split")
        if isinstance(sizes, Failure):
            return replace(dataset, description=sizes)
        return dataset.sized(sizes)

    def _metrics(self, draft: Draft) -> tuple[list[PlannedMetric], list[str]]:
        """A broken one is refused if the suite names it, and otherwise left out with a note."""
        metrics, notes = [], []
        for plugin in draft.metrics:
            match self.catalog.describe(requests.DescribeMetric(plugin)):
                case MetricDescription() as found:
                    metrics.append(PlannedMetric(replace(plugin, code=found.code), found))
                case Failure(reason=reason) if draft.suite.settings.metrics is None:
                    notes.append(f"The metric {plugin.name} was left out: {reason}")
                case Failure(reason=reason):
                    raise draft.suite.error(["metrics"], f"{plugin.name}: {reason}")
        return metrics, notes
