"""A Python that has only the packages of a bare GPU machine, and what those require."""

import site
from importlib import metadata

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

PACKAGES = ["torch", "triton", "click", "PyYAML", "rich", "jinja2", "matplotlib", "pytest"]


def bare_environment(folder):
    """The variables under which a child Python cannot import any other installed package."""
    # Not all of sys.path, where setuptools puts the packages that it vendors.
    found = metadata.distributions(path=site.getsitepackages())
    installed = {canonicalize_name(package.name) for package in found}
    kept, pending = {"cholkit"}, set(map(canonicalize_name, PACKAGES))
    while pending := (pending & installed) - kept:
        kept |= pending
        pending = {name for package in pending for name in _requirements(package)}
    hidden = [
        module
        for module, names in metadata.packages_distributions().items()
        if set(map(canonicalize_name, names)) <= installed - kept
    ]
    script = f"import sys\nsys.modules.update(dict.fromkeys({hidden}))\n"
    (folder / "sitecustomize.py").write_text(script)
    return {"PYTHONPATH": str(folder), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}


def _requirements(package):
    for requirement in map(Requirement, metadata.requires(package) or ()):
        if requirement.marker is None or requirement.marker.evaluate({"extra": ""}):
            yield canonicalize_name(requirement.name)
