"""`cache`: what the entrants' own environments take on disk, and removing them."""

from argparse import Namespace

from bench.execute import cache
from bench.execute.environments import cache_folder


def main(arguments: Namespace) -> int:
    entries = cache.entries()
    total = _spell(sum(entry.size for entry in entries))
    if arguments.clean:
        cache.clean()
        print(f"Removed {total} from {cache_folder()}")
    elif entries:
        for entry in entries:
            print(f"{_spell(entry.size):>10}  {entry.purpose}")
        print(f"{total:>10}  in {cache_folder()}; `python -m bench cache --clean` removes it all")
    else:
        print(f"There are no environments in {cache_folder()}")
    return 0


def _spell(size: int) -> str:
    return f"{size / 1e6:,.0f} MB"
