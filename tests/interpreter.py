"""Spares Triton's interpreter the work that has no effect, which is over half of its time."""

import dataclasses


def skip_idle_work():
    from triton.runtime import interpreter

    # It computes each integer operation again in 64 bits, for an assertion that only `debug` makes.
    builder = interpreter.interpreter_builder
    if not builder.options.debug:
        builder.options = dataclasses.replace(builder.options, sanitize_overflow=False)

    # It patches triton.language at every call of a device function. Once in a launch is enough.
    patch, launch, patched = interpreter._patch_lang, interpreter.GridExecutor.__call__, set()

    def patch_once(function):
        if (module := id(function.__globals__)) not in patched:
            patched.add(module)
            return patch(function)

    def launch_afresh(*arguments, **options):
        patched.clear()
        try:
            return launch(*arguments, **options)
        finally:
            patched.clear()

    interpreter._patch_lang, interpreter.GridExecutor.__call__ = patch_once, launch_afresh
