"""The generator SplitMix64 (Steele, Lea and Flood, 2014), whose state is any 64 bits."""

from numpy import uint64

from glasskern.runtime.values import Ints

STEP = uint64(0x9E3779B97F4A7C15)
"""What the state gains for each draw."""


def mixed(states: Ints) -> Ints:
    """The draw at each state. Every bit stirs every other."""
    states = (states ^ (states >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    states = (states ^ (states >> uint64(27))) * uint64(0x94D049BB133111EB)
    return states ^ (states >> uint64(31))
