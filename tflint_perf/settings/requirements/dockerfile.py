"""What a Dockerfile's base image holds, and what it installs over that."""

from __future__ import annotations

import re
import shlex

from tflint_perf.core.target import Target
from tflint_perf.settings.requirements.needs import Need, Needs, installed_by, switches_to_legacy_keras

_IMAGES = (
    r"nvidia/(?:l4t-)?tensorflow:.*-tf(\d(?:\.\d+)?)",  # Its tags start with NVIDIA's own release, like 23.03.
    r"rocm/tensorflow:.*-tf(\d\.\d+)",
    r"(?:^|[/ ])tensorflow(?:/tensorflow|-training|-notebook):(?:tensorflow-)?(\d\.\d+)",
    r"/tf2?-[cg]pu\.(\d-\d+)",  # Google's Deep Learning Containers.
)
_VARIABLE = re.compile(r"\$(\w+)|\$\{(\w+)(?::-([^}]*))?\}")


def in_dockerfile(text: str) -> Needs:
    variables: dict[str, str] = {}
    images: list[Need] = []
    installed: list[Need] = []
    without_comments = re.sub(r"(?m)^[ \t]*#.*\n", "", text)
    for line in re.sub(r"\\[ \t]*\n", " ", without_comments).split("\n"):
        expanded = _VARIABLE.sub(lambda used: variables.get(used[1] or used[2]) or used[3] or "", line)
        instruction, arguments, *_ = *expanded.split(maxsplit=1), "", ""
        match instruction.upper():
            case "ARG" | "ENV":
                variables.update(_assignments(arguments))
            case "FROM":
                tags = (found[1] for image in _IMAGES if (found := re.search(image, arguments)))
                images += [Need.of("tensorflow", tag.replace("-", "."), conditional=True) for tag in tags]
            case "RUN":
                installed += installed_by(arguments)
    # Asked for no particular version, pip keeps the image's.
    replaces = any("tensorflow" in need.name and need.versions != Target() for need in installed)
    needs = installed if replaces or not images else [*images, *(need for need in installed if "keras" in need.name)]
    return Needs(needs, switches_to_legacy_keras(variables.get("TF_USE_LEGACY_KERAS")))


def _assignments(arguments: str) -> dict[str, str]:
    """`A=1 B="2"`, or the older `A 1`."""
    try:
        words = shlex.split(arguments)
    except ValueError:
        return {}
    if len(words) > 1 and "=" not in words[0]:
        return {words[0]: " ".join(words[1:])}
    return dict(word.split("=", 1) for word in words if "=" in word)
