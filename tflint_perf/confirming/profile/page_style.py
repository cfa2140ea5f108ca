"""The page's CSS. The fragment's is scoped, and takes its text colour from the notebook around it."""

from tflint_perf.confirming.profile.results import Kind

_COLOURS: dict[Kind, str] = {  # Okabe and Ito's, which stay apart under colour blindness.
    "input": "230,159,0",
    "compute": "0,158,115",
    "tracing": "204,121,167",
    "eager": "213,94,0",
    "call-setup": "0,114,178",
    "callback": "86,180,233",
    "host": "150,150,150",
}

PAGE_STYLE = """
:root { color-scheme: light dark }
body { max-width: 60rem; margin: 0 auto; padding: 1.5rem 1rem 4rem; font-family: system-ui, sans-serif }
h1 { font-size: .95rem; font-weight: 500; opacity: .7; margin: 0 0 .5rem; overflow-wrap: anywhere }
"""

FRAGMENT_STYLE = (
    f"\n.tfp {{ {'; '.join(f'--tfp-{kind}: {colour}' for kind, colour in _COLOURS.items())} }}"
    + "".join(f"\n.tfp .tfp-{kind} {{ background: rgb(var(--tfp-{kind})) }}" for kind in _COLOURS)
    + """
.tfp { font: 15px/1.5 system-ui, sans-serif; max-width: 60rem; overflow-wrap: anywhere; --tfp-line: #8884 }
.tfp h2 { font-size: 1.05em; margin: 1.8em 0 .7em; padding-bottom: .2em; border-bottom: 1px solid var(--tfp-line) }
.tfp h3 { font-size: .95em; margin: 1em 0 .4em }
.tfp p { margin: .2em 0 }
.tfp code { font: .88em ui-monospace, Menlo, Consolas, monospace; background: none; padding: 0; color: inherit }
.tfp .tfp-answer { font-size: 1.3em; line-height: 1.4; font-weight: 600 }
.tfp .tfp-dim { opacity: .72 }
.tfp .tfp-cost { display: grid; grid-template-columns: 3.2em minmax(0, 1fr); gap: .8em; margin-bottom: 1em }
.tfp .tfp-share { text-align: right; font-size: 1.1em; white-space: nowrap }
.tfp .tfp-bar { height: .8em; margin: .45em 0; background: #8882; border-radius: 2px; overflow: hidden }
.tfp .tfp-bar i { display: block; height: 100% }
.tfp dl { display: grid; grid-template-columns: max-content minmax(0, 1fr); gap: .2em 1em; margin: .4em 0 }
.tfp dt { font-weight: 600; float: none; width: auto }
.tfp dd { margin: 0; float: none; width: auto }
.tfp .tfp-chart { display: grid; grid-template: 11em auto / max-content minmax(0, 1fr); column-gap: .5em }
.tfp .tfp-x, .tfp .tfp-y { display: flex; justify-content: space-between; font-size: .8em; opacity: .72 }
.tfp .tfp-x { grid-column: 2 }
.tfp .tfp-y { flex-direction: column; text-align: right; margin: -.75em 0 }
.tfp .tfp-plot { display: flex; align-items: flex-end; border-bottom: 1px solid #888;
  background: linear-gradient(var(--tfp-line) 1px, transparent 1px) 0 0 / 100% 50% }
.tfp .tfp-plot span { flex-basis: 0; display: flex; flex-direction: column-reverse }
.tfp .tfp-plot span:hover { opacity: .7 }
.tfp .tfp-legend { display: flex; flex-wrap: wrap; gap: 0 1.2em; font-size: .9em }
.tfp .tfp-legend i { display: inline-block; width: .75em; height: .75em; margin-right: .4em }
.tfp .tfp-source { overflow-x: auto; border: 1px solid var(--tfp-line); border-radius: 4px }
.tfp .tfp-source > div { width: max-content; min-width: 100%; padding: .3em 0 }
.tfp .tfp-source > div > div { display: flex; align-items: baseline; padding-right: 1em }
.tfp .tfp-source span { flex: none; width: 3.2em; text-align: right; font-size: .8em; font-weight: 600 }
.tfp .tfp-source span + span { font-weight: 400; opacity: .6; margin-right: 1em }
.tfp .tfp-source code { white-space: pre }
.tfp .tfp-source :target { outline: 2px solid; outline-offset: -2px; scroll-margin-top: 40vh }
"""
)
