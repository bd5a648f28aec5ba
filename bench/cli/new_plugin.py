"""`new-plugin`: a package to start from."""

from argparse import Namespace

from bench.authoring.scaffold import write_plugin


def main(arguments: Namespace) -> int:
    name = arguments.name
    for path in write_plugin(name, arguments.dataset, arguments.metric):
        print(f"wrote {path}")
    print(f"\nNext:\n  python -m pip install -e ./{name}\n  python -m bench run {name}/suite.toml")
    return 0
