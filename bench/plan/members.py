"""One block that stands for several datasets: a corpus's tables, or the files of a pattern."""

import glob
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from bench.plan.blocks import Located, named_files
from bench.protocol.recipes import Params
from bench.suite.readers import PATH, readers
from bench.suite.schema import DatasetBlock


def matching_files(source: Located[DatasetBlock]) -> Mapping[str, Params]:
    """By their stems, where a reader's path is a pattern. Otherwise empty."""
    pattern, base = source.block.params.get(PATH), source.suite.base
    is_pattern = isinstance(pattern, str) and glob.escape(pattern) != pattern
    if not is_pattern or named_files(pattern, base) or source.block.use not in readers():
        return {}
    found = glob.glob(str(Path(str(pattern)).expanduser()), root_dir=base, recursive=True)  # noqa: PTH207
    # Excel keeps a lock file, named ~$NAME, beside a workbook that is open.
    paths = map(Path, sorted(found))
    files = [path for path in paths if (base / path).is_file() and not path.name.startswith("~$")]
    if not files:
        raise source.error(f"no file matches {pattern!r} in {base}", "params", PATH)
    stems = Counter(file.stem for file in files)
    return {
        file.stem if stems[file.stem] == 1 else str(file): {**source.block.params, PATH: str(file)}
        for file in files
    }


def expanded(
    source: Located[DatasetBlock], members: Mapping[str, Params]
) -> list[Located[DatasetBlock]]:
    """A block for each member. One whose grid or sweep itself chooses the members stays whole."""
    varied = {name for choices in source.choices.values() for name in choices}
    chooses = (varied & (own.keys() - source.block.params.keys()) for own in members.values())
    if not members or any(chooses):
        return [source]
    blocks = []
    for name, params in members.items():
        label = name
        if source.block.label:
            label = source.label if len(members) == 1 else f"{source.label}/{name}"
        block = source.block.model_copy(update={"label": label, "params": dict(params)})
        blocks.append(replace(source, block=block, parent=source.label))
    return blocks
