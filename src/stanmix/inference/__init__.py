"""From observations to labelled, diagnosed draws."""
