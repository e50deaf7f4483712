"""Write docs/reference.md from the docstrings: `python docs/make_reference.py`."""

import functools
import importlib
import inspect
import re
import textwrap
from pathlib import Path

# Each section's module, and its names. With none, it has all that the module exports.
SECTIONS = {
    "Classifiers": (
        "pujax",
        "fit fit_many Model predict_proba predict predict_unlabeled scores evaluate explain importance compare Recipe",
    ),
    "Reasons as text": ("pujax.classify.reasons", "top_reasons"),
    "scikit-learn": ("pujax.estimator", ""),
    "Events": ("pujax", "fit_intensity Intensity fit_hawkes Hawkes"),
    "Levels and covariates": ("pujax.intensity", "Intensities Comparison Raster distance_to"),
    "Files": ("pujax", "save load report"),
    "Pictures": ("pujax.plots", ""),
    "Methods": ("pujax.methods", ""),
    "Nets": ("pujax.nets", ""),
    "Rows": ("pujax.data", "Data Rows"),
    "Training": ("pujax.training", ""),
    "Many seeds": ("pujax.driver", "train_many"),
    "Devices": ("pujax.parallel", ""),
    "Objectives": ("pujax.objectives", ""),
    "Mirror descent": ("pujax.pmd", ""),
    "Priors": ("pujax.prior", ""),
    "Metrics": ("pujax.metrics", ""),
    "Data sets": ("pujax.datasets", ""),
}
# These work on the unit box, for the package's own use.
INTERNAL = {f"Intensity.{name}" for name in ("at", "others", "others_variance", "means", "cells")}


def exported(module):
    own = [name for name, value in vars(module).items() if getattr(value, "__module__", "") == module.__name__]
    return [name for name in getattr(module, "__all__", own) if name[0] != "_" and callable(getattr(module, name))]


def docstring(value):
    """Its own, and not one that is inherited or that a dataclass made up."""
    text = vars(value).get("__doc__") if inspect.isclass(value) else value.__doc__
    return "" if not text or text.startswith(f"{getattr(value, '__name__', '')}(") else inspect.cleandoc(text)


def signature(function):
    """Without annotations, and with "..." for a default that has no plain spelling."""
    found, parameters = inspect.signature(function), []
    for one in found.parameters.values():
        if one.name not in ("self", "cls", "parent") and not (inspect.isclass(function) and one.name == "name"):
            is_plain = one.default is one.empty or type(one.default) in (bool, int, float, str, tuple, type(None))
            parameters.append(one.replace(annotation=one.empty, default=one.default if is_plain else ...))
    return str(found.replace(parameters=parameters, return_annotation=found.empty)).replace("=Ellipsis", "=...")


def markdown(text):
    """Lists of arguments become bullets. Other indented lines are formulas, which Markdown already shows as code."""

    def listed(match):
        entries = (" ".join(entry.split()) for entry in re.split(r"\n(?=\S)", textwrap.dedent(match[1])))
        return "\n" + "".join(re.sub(r"^([\w, ]+):", r"- `\1`:", entry) + "\n" for entry in entries)

    text = re.sub(r"^(?:Args|Attributes):\n((?: {4}.*\n?)+)", listed, text, flags=re.MULTILINE)
    text = re.sub(
        r"^Returns:\n((?: {4}.*\n?)+)", lambda m: "Returns: " + textwrap.dedent(m[1]), text, flags=re.MULTILINE
    )
    return re.sub(r"\n{3,}", "\n\n", text).strip()


def code(text):
    return "```text\n" + textwrap.fill(text, 116, subsequent_indent="    ", break_long_words=False) + "\n```"


def entry(module, name):
    value = getattr(module, name)
    if not (text := docstring(value)) and inspect.isclass(value):
        return
    yield f"### `{name}`"
    if not inspect.isclass(value) or module.__name__ in ("pujax.methods", "pujax.nets", "pujax.estimator"):
        yield code(f"{module.__name__}.{name}{signature(value)}")
    yield markdown(text)
    is_variant = (
        module.__name__ in ("pujax.methods", "pujax.nets") and name != "Method"
    )  # whose hooks are its own affair
    for part, member in vars(value).items() if inspect.isclass(value) and not is_variant else ():
        is_property = isinstance(member, property | functools.cached_property)
        is_public = (part[0] != "_" or part == "__call__") and f"{name}.{part}" not in INTERNAL
        is_ours = inspect.isroutine(member) and getattr(member, "__module__", "").startswith("pujax")
        if is_public and (is_property or is_ours) and docstring(member):
            call = name + f".{part}" * (part != "__call__") + ("" if is_property else signature(getattr(value, part)))
            yield f"**`{call}`**  \n{markdown(docstring(member))}"


def blocks():
    yield "# Reference"
    yield "Made from the docstrings by `python docs/make_reference.py`."
    yield " · ".join(f"[{heading}](#{heading.lower().replace(' ', '-')})" for heading in SECTIONS)
    for heading, (path, names) in SECTIONS.items():
        module = importlib.import_module(path)
        yield f"## {heading}"
        yield f"In `{path}`. " + ("" if names else markdown(docstring(module)))
        for name in names.split() or exported(module):
            yield from entry(module, name)


if __name__ == "__main__":
    page = "\n\n".join(block.rstrip() for block in blocks() if block)
    Path(__file__).with_name("reference.md").write_text(page + "\n", "utf-8")
