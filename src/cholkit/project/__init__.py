"""The Cholesky project as a package. A wheel has its folders here, and a checkout at its root."""

from cholkit.paths import builtin_project

__path__ = [str(builtin_project())]
