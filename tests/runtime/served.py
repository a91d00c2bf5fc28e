"""A test of the CUDA engines must not pass on the Triton engine, which serves when they fail."""


def assert_routes_are_served(file):
    dispatcher = file.DISPATCHER
    assert dispatcher.engine(0, *dispatcher.route(0, 1, 64)), "the CUDA engines did not load"
