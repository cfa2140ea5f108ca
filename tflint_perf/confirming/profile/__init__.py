"""Turns a `Recording` into an answer to "where does the time go?".

`attribution` divides the steady state into pieces of one kind on one line. `costs` groups them and `advice` words them;
`shares` ties them to findings. `assembly` makes the `Profile`, which `text`, `page` and `saved` write out.
"""
