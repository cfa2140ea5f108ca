"""A file that may hold TensorFlow training code cannot be read or parsed, so it was not checked.

## What it does

Reports a file, or a notebook cell, that the analysis needs and cannot use. The message names the cause:

- the file cannot be opened, is binary, or does not match its declared encoding;
- it has a syntax error, or is Python 2;
- it is a script of over 5 MiB or a notebook of over 256 MiB;
- an expression or an `elif` chain in it is more than 500 levels deep.

Every other file is still checked. A file with a syntax error is reported if it imports TensorFlow or Keras, if it uses
a word that some rule reacts to, or if the analysis follows an import into it.

## Why it matters

A linter that skips a file in silence looks the same as one that found nothing in it.

## Symptoms

Keywords: syntax error, encoding, Python 2, not checked.

## Example

```python
print "epoch", epoch
model.fit(x, y, epochs=10)
```

## Use instead

```python
print("epoch", epoch)
model.fit(x, y, epochs=10)
```

To leave such files alone, add them to `exclude`, or ignore `TFP000`.
"""

from tflint_perf.rule_api.rule import Rule

# The engine reports these itself: there is no program to put a question to.
RULE = Rule("TFP000", "unreadable-source", lambda program: ())
