"""Flags leave code out of the file, and change nothing else."""

import textwrap

import pytest

from cholkit.bundle.build import bundle

MANIFEST = """
[routes.engines]
tile = { settings = ["replay"] }

[flags]
ON = true
OFF = false
ROUTED = "replay"

[profiles.other]
entry = "app/other.py"
flags = { OFF = true }

[engines.plain]
flags = { ON = false, OFF = false }
"""
# `gone` marks what must not reach the file.
BODIES = {
    "branches": """
        if ON:
            # A comment stays.
            seen.append(1)
        else:
            seen.append("gone")
        if OFF:
            seen.append("gone")
        else:
            seen.append(2)
        if not OFF:
            seen.append(3)""",
    "nested, with a string": '''
        if ON:
            for i in range(2):
                if not OFF:
                    seen.append("""a
                        b""")
                if OFF:
                    seen.append("gone")''',
    "a block that is left empty": """
        for i in range(2):
            if OFF:
                seen.append("gone")
            if not ON:
                seen.append("gone")
        seen.append(i)""",
    "a decorated function": """
        if OFF:
            seen.append("gone")
        else:
            @seen.append
            def f(): ...
        seen[0] = seen[0].__name__""",
    "elif and one line": """
        if OFF:
            seen.append(1)
        elif ON:
            seen.append(2)
        if OFF: seen.append(3)""",
    "a generator that yields nothing": """
        def f():
            if OFF:
                yield 1
        seen.append(list(f()))""",
    "a name that is bound again": """
        def f(OFF):
            if OFF:
                return "a parameter"
        seen.append(f(True))""",
}


@pytest.fixture
def flagged(project):
    project.replace(
        "submission.toml", 'directory = "routes"\n', f'directory = "routes"\n{MANIFEST}'
    )
    project.replace("routes/sm_90.toml", '"tile"', '"tile", settings = { replay = 0 }')
    project.write({"app/embedded.py": "ON, OFF = True, False", "app/other.py": "custom_kernel = 7"})
    return project


@pytest.mark.parametrize("case", BODIES)
def test_the_file_means_the_same_without_the_dead_code(flagged, case):
    body = textwrap.indent(textwrap.dedent(BODIES[case]), "    ")
    head = "from app.embedded import OFF, ON\ndef custom_kernel(data):\n    seen = []"
    flagged.write({"app/entry.py": f"{head}{body}\n    return seen\n"})
    sources, bundled = flagged.run_both_ways()
    assert sources == bundled and not sources.startswith("[]")
    assert "gone" not in flagged.build()
    assert ("A comment stays" in flagged.build()) == (case == "branches")


@pytest.mark.parametrize("replay", [0, 1])
def test_a_route_brings_in_a_module(flagged, replay):
    entry = "from app.embedded import ROUTED\nif ROUTED:\n    from app.helper import double\n"
    flagged.write({"app/entry.py": f"{entry}custom_kernel = ROUTED\n"})
    flagged.replace("routes/sm_90.toml", "replay = 0", f"replay = {replay}")
    names = flagged.run()
    assert names["custom_kernel"] is ("double" in names) is bool(replay)


def test_a_profile_has_its_own_entry_and_the_engines_flags_win(flagged):
    profile = bundle(flagged.root, "other").decode()
    assert "custom_kernel = 7" in profile and "double" not in profile
    assert "\nON = True\n" in profile and "\nOFF = True\n" in profile
    both = bundle(flagged.root, "other", "plain").decode()
    assert "\nON = False\n" in both and "\nOFF = False\n" in both


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("{ OFF = true }", "{ OF = true }", ": `profiles.other.flags.OF` is an unknown key"),
        ("ON = true", "ON = 1", ": `flags.ON` must be true, false, or the name"),
        ('ROUTED = "replay"', 'ROUTED = "repla"', ": `flags.ROUTED` names no setting"),
        ("ROUTED =", "TARGET_GPU =", ": `flags.TARGET_GPU` is a name that cholkit embeds"),
        ("{ settings =", "{ setting =", ": `routes.engines.tile.setting` is an unknown key"),
    ],
)
def test_a_mistake_is_named_by_its_key(flagged, old, new, cause):
    flagged.replace("submission.toml", old, new)
    assert flagged.refusal().startswith(f"submission.toml{cause}")
