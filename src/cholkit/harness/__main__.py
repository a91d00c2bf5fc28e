"""`python -m cholkit.harness PHASE FILE`, in the staged folder of a board that has no hooks."""

from cholkit.harness.child import main
from cholkit.harness.hooks import Hooks

if __name__ == "__main__":
    main(Hooks)
