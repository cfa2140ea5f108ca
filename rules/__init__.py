"""One package per rule, found by `tflint_perf.rule_api.rule.all_rules`. See docs/adding-a-rule.md."""
