"""`disco-audit rule`."""

from dataclasses import asdict

from disco.cli.options import RunArgument
from gaussmarker._common import terminal


def rule(run_dir: RunArgument, as_json: terminal.JsonOption = False) -> None:
    """List a run's unclear answers in a table, for you to rule on."""
    import disco

    tables = disco.Run.open(run_dir).write_rulings({})
    for path, unclear in tables.items():
        if as_json:
            for each in unclear:
                terminal.print_json({**asdict(each), "table": str(path)})
        else:
            left = sum(each.ruling is None for each in unclear)
            print(
                f"{terminal.plain(str(path))} lists the unclear answers ({len(unclear)}, and {left} "
                "with no ruling). Write named, miss or refused in its ruling column, save it under "
                "the same name, and score the run again."
            )
    if not tables and not as_json:
        print(f"No answer in {terminal.plain(str(run_dir))} is unclear.")
