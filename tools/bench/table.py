"""Benchmarks print their figures as rows of a Markdown table."""


def row(what: str, figure: str, target: str = "") -> None:
    print(f"| {what} | {figure} | {target} |", flush=True)
