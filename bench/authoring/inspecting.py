"""A look at one plugin in a worker, outside any suite."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench.contracts import InputError
from bench.execute.catalog import Catalog
from bench.execute.lane import Lane
from bench.plan.entrants import needs_its_own, own_environment, with_pandas
from bench.protocol.descriptions import MetricDescription, PluginDescription
from bench.protocol.outcomes import Failure
from bench.protocol.recipes import HOME, Environment, Plugin
from bench.protocol.requests import DescribeMetric, DescribePlugin, FindRequirements


@dataclass(frozen=True)
class Inspection:
    lane: Lane
    environment: Environment
    description: PluginDescription | MetricDescription | Failure


@contextmanager
def inspecting(plugin: Plugin, may_install: bool = False) -> Iterator[Inspection]:
    with closing(Lane(Path.cwd(), local_code=not plugin.provider)) as lane:
        inspection = _inspect(plugin, Catalog(lane, may_install=may_install))
        if isinstance(failure := inspection.description, Failure) and failure.bad_input:
            raise InputError(failure.reason)
        yield inspection


def _inspect(plugin: Plugin, catalog: Catalog) -> Inspection:
    if plugin.kind == "metric":
        return Inspection(catalog.lane, HOME, catalog.describe(DescribeMetric(plugin)))
    environment = HOME
    if plugin.kind == "regressor":
        if isinstance(found := catalog.describe(FindRequirements(plugin)), Failure):
            return Inspection(catalog.lane, HOME, found)
        if needs_its_own(found):
            environment = own_environment(found)
    description = catalog.describe(DescribePlugin(plugin), environment)
    if isinstance(description, PluginDescription) and description.inputs == "frame":
        environment = with_pandas(environment)
    return Inspection(catalog.lane, environment, description)
