#!/usr/bin/env python3
"""Writes docs/rules.md and docs/rules/*.md from the rules' docstrings."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from tflint_perf.reporting.rule_page import markdown_page
from tflint_perf.rule_api.rule import Rule, all_rules

NOTICE = "<!-- Written by scripts/generate_rule_docs.py. Edit the rule's docstring instead. -->\n"
INDEX = """# Rules

`tflint-perf explain RULE` shows the same pages in a terminal. See [configuration](configuration.md) to select rules.

| Code | Name | Finds | Default | Fix |
|---|---|---|---|---|
"""


def index_row(rule: Rule) -> str:
    cells = (
        rule.code,
        f"[{rule.name}](rules/{rule.name}.md)",
        rule.summary.replace("|", "\\|"),
        "on" if rule.default else "opt-in",
        "yes" if rule.part("fix") else "",
    )
    return f"| {' | '.join(cells)} |\n"


def pages(docs: Path) -> dict[Path, str]:
    written = {docs / "rules" / f"{rule.name}.md": markdown_page(rule) for rule in all_rules()}
    written[docs / "rules.md"] = INDEX + "".join(map(index_row, all_rules()))
    return {path: NOTICE + text for path, text in written.items()}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if a page is out of date")
    parser.add_argument("--docs", type=Path, default=Path(__file__).resolve().parents[1] / "docs", help="the folder")
    args = parser.parse_args()

    wanted = pages(args.docs)
    existing = [*args.docs.glob("rules/*.md"), *args.docs.glob("rules.md")]
    present = {path: path.read_text(encoding="utf-8") for path in existing}
    stale = sorted(path for path in wanted.keys() | present.keys() if wanted.get(path) != present.get(path))
    for path in stale:
        if args.check:
            print(f"{path} is out of date: run scripts/generate_rule_docs.py", file=sys.stderr)
        elif path in wanted:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(wanted[path], encoding="utf-8", newline="\n")
        else:
            path.unlink()
    return 1 if args.check and stale else 0


if __name__ == "__main__":
    sys.exit(main())
