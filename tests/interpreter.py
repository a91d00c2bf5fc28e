"""Spares Triton's interpreter the work that has no effect, which is over half of its time."""

import dataclasses


def skip_idle_work():
    from triton.runtime import interpreter

    # It computes each integer operation again in 64 bits, for an assertion that only `debug` makes.
    builder = interpreter.interpreter_builder
    if not builder.options.debug:
        builder.options = dataclasses.replace(builder.options, sanitize_overflow=False)

    # It builds the same few types again for each operation. Nothing changes one afterwards.
    block_type, types = interpreter.tl.block_type, {}
    build = block_type.__init__

    def build_once(self, element_ty, shape):
        if (key := (element_ty.name, str(shape))) not in types:
            build(self, element_ty, shape)
            types[key] = vars(self)
        self.__dict__ = types[key]

    block_type.__init__ = build_once
    to_numpy, numpy_types = interpreter._get_np_dtype, {}

    def convert_once(dtype):
        if dtype.name not in numpy_types:
            numpy_types[dtype.name] = to_numpy(dtype)
        return numpy_types[dtype.name]

    interpreter._get_np_dtype = convert_once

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
