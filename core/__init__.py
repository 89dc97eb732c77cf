"""The shared words as types: state and its reducer, turns, events, usage."""
