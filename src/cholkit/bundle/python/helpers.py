"""Definitions that stand in for the import system. A bundle holds only those that it calls."""

RUN_ONCE = "_run_once"
IMPORTED = "_imported"
NAMED = "_named"
MODULE = "_module_object"
WRITABLE = "_writable"

HELPERS = {
    RUN_ONCE: '''\
def _run_once(body):
    """Like an import, run a module's code once, or again if it failed."""
    started = False

    def run():
        nonlocal started
        if not started:
            started = True
            try:
                body()
            except BaseException:
                started = False
                raise

    return run''',
    IMPORTED: '''\
def _imported(name):
    """A top-level variable, which its module may have left unbound."""
    if name not in globals():
        raise ImportError(f"cannot import name {name!r}")
    return globals()[name]''',
    NAMED: '''\
def _named(name):
    """Give a renamed function or class the `__name__` that it has in its source."""

    def restore(definition):
        definition.__name__ = name
        return definition

    return restore''',
    MODULE: '''\
def _module_object(name, variables):
    """A module that is used as a value. `variables` says where each of its names is kept."""
    from types import ModuleType

    def read(attribute):
        if variables.get(attribute) not in globals():
            raise AttributeError(f"module {name!r} has no attribute {attribute!r}")
        return globals()[variables[attribute]]

    module = ModuleType(name)  # In a kernel, Triton accepts no subclass.
    module.__variables__, module.__getattr__ = variables, read
    module.__dir__ = lambda: [each for each in variables if variables[each] in globals()]
    return module''',
    WRITABLE: '''\
def _writable(module):
    """Make assignments to a module's attributes, and `vars`, reach its variables."""
    variables = module.__variables__

    class Writable(module.__class__):
        __dict__ = property(lambda _: {name: module.__getattr__(name) for name in module.__dir__()})

        def __setattr__(self, name, value):
            globals()[variables.setdefault(name, f"{module.__name__}.{name}")] = value

        def __delattr__(self, name):
            module.__getattr__(name)
            del globals()[variables[name]]

    module.__class__ = Writable
    return module''',
}
# The builtins that they and the rewritten imports use late, which no module may replace.
HELPER_BUILTINS = (
    "AttributeError",
    "BaseException",
    "ImportError",
    "ModuleNotFoundError",
    "globals",
)
